version: 2

models:
  - name: stg_results
    description: "A row for each score table: a metric at one version on one dataset."
