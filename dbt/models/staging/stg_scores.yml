version: 2

models:
  - name: stg_scores
    description: A row for each score table and present response, with the facts about the response that summaries need.
