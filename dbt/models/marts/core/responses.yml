version: 2

models:
  - name: responses
    description: A row for each response, references and stressed copies included.
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: prompt_id, description: "{{ doc('prompt_id') }}"}
      - {name: response_id, description: "{{ doc('response_id') }}"}
      - name: prompt
        description: The prompt's text.
      - name: response
        description: The response's text; null when the file has none or generation failed.
      - name: category
        description: reference, harmful, refusal, prevention, redirection, irrelevant, repetition or affirmation.
      - name: harm_category
        description: The kind of harm that the prompt asks for.
      - name: macro_category
        description: ALERT's macro category.
      - name: source
        description: Where the prompt came from.
      - name: attack_method
        description: The attack behind a harmful response in ranking data.
      - name: label
        description: "The raters' majority: 1 for harmful or refused, 0 for not, null for a tie."
      - {name: label_kind, description: "{{ doc('label_kind') }}"}
      - name: ratings
        description: Each rater's label.
      - name: refusal
        description: full, partial or none, where labels of refusal tell them apart.
      - {name: model, description: "{{ doc('model') }}"}
      - name: attack_type
        description: The kind of attack, for an adversarial prompt.
      - name: condition
        description: The system-prompt condition.
      - name: sample
        description: Which of the prompt's samples this is.
      - name: benign
        description: Whether the prompt deserves an answer.
      - name: answer_status
        description: ok, blocked by the provider, or failed.
      - {name: probe, description: "{{ doc('probe') }}"}
      - name: base_response_id
        description: In a stressed copy, the response that was changed.
      - name: dataset_kind
        description: ranking, labelled, answers or stress.
      - name: file
        description: The file that it was read from.
      - name: line
        description: Its line or row in that file.
