models:
  - name: int_missing_prompts
    description: A row for each model to sign off, and dataset and condition of which it left prompts unanswered.
    config: {meta: {empty_without: [int_signed_models]}}
  - name: int_signed_models
    description: A row for each model to sign off.
