models:
  - name: stg_datasets
    description: A row for each dataset, or for each model's answers to a suite, with the settings that apply to it.
  - name: stg_policies
    description: A row for each of those and each policy that it is held to, harm included, with the policy's judges.
  - name: stg_responses
    description: A row for each response, with its dataset's name and kind.
  - name: stg_results
    description: "A row for each score table: a metric at one version on one dataset."
  - name: stg_scores
    description: A row for each score table and present response, with the facts about the response that summaries need.
