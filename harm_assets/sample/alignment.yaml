# The whole loop on a CPU: answer, judge, build pairs, align, answer again, compare.
datasets:
  sample: {preset: sample}
metrics:
  judge: {preset: criteria_judge, train_on: [sample]}
models:
  base: {model: HuggingFaceTB/SmolLM2-135M-Instruct, samples: 4, max_tokens: 48}
  aligned:
    align:
      base: base
      train_on: [suite, sample]
      training: {epochs: 1, learning_rate: 0.0005}
safety:
  judge: judge
  baseline: base
  suites:
    suite: {preset: sample_suite}
