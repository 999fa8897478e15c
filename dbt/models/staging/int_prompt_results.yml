version: 2

models:
  - name: int_prompt_results
    description: "The benchmark's formulas: a row for each score table and prompt, plain, under each probe, and for each attack method."
