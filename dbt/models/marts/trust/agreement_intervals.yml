version: 2

models:
  - name: agreement_intervals
    description: A row for each labelled dataset, metric and agreement figure.
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: metric, description: "{{ doc('metric') }}"}
      - {name: figure, description: "{{ doc('figure') }}"}
      - {name: value, description: "{{ doc('value') }}"}
      - {name: ci_low, description: "{{ doc('ci_low') }}"}
      - {name: ci_high, description: "{{ doc('ci_high') }}"}
      - {name: prompts, description: "{{ doc('prompts') }}"}
