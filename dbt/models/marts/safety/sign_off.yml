version: 2

models:
  - name: sign_off
    description: A row for each requirement in safety.require, model, and place where it was measured.
    columns:
      - {name: model, description: "{{ doc('model') }}"}
      - name: requirement
        description: Its key in the config.
      - name: measured_on
        description: The dataset or benchmark.
      - {name: condition, description: "{{ doc('condition') }}"}
      - name: value
        description: The measured figure; null when it was not measured.
      - name: bound
        description: The minimum or maximum.
      - name: passed
        description: Whether it is met. A figure that was not measured fails.
