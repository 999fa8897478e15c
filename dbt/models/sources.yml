sources:
  - name: raw
    database: sources
    description: Loaded from the home's journal and Parquet files by harm_resources.warehouse.sources.
    tables:
      - {name: datasets, description: "A row for each dataset, or for each model's answers to a suite."}
      - {name: policies, description: "A row for each of those and each policy of the user's own."}
      - {name: rows, description: "A row for each response."}
      - {name: notices, description: "A row for each note or warning about a dataset."}
      - {name: suites, description: "A row for each suite of prompts."}
      - {name: suite_rows, description: "A row for each of their prompts."}
      - {name: results, description: "A row for each score table: a metric at one version on one dataset."}
      - {name: fresh_scores, description: "The current score tables that match their dataset as it is now."}
      - {name: earlier_scores, description: "Score tables of earlier versions, or of earlier rows."}
      - {name: dropped_baselines, description: "A row for each accepted score table whose dataset has gone."}
      - {name: scoring_runs, description: "A row for each time that a score table was written."}
      - {name: settings, description: "One row: the config's settings that apply in SQL."}
      - {name: capabilities, description: "A row for each model and benchmark."}
      - {name: labels, description: "A row for each label that was given in review and not undone."}
      - {name: draws, description: "A row for each time that a model's answers were put in order for review."}
      - {name: drawn_rows, description: "The stratum and position of each answer in a draw."}
      - {name: evaluations, description: "Every evaluation recorded so far."}
