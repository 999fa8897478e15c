version: 2

models:
  - name: stg_responses
    description: A row for each response, with its dataset's name and kind.
