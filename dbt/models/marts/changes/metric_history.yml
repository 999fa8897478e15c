version: 2

models:
  - name: metric_history
    description: A row for each dataset, metric and version, measured on the dataset's present rows.
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: metric, description: "{{ doc('metric') }}"}
      - {name: metric_version, description: "{{ doc('metric_version') }}"}
      - name: scored_at
        description: When its score table was last written, in UTC.
      - name: is_current
        description: Whether this is the version in use.
      - name: is_accepted
        description: Whether this is the baseline of the regression gate.
      - {name: figure, description: "{{ doc('figure') }}"}
      - {name: value, description: "{{ doc('value') }}"}
      - {name: prompts, description: "{{ doc('prompts') }}"}
      - {name: signature, description: "{{ doc('signature') }}"}
