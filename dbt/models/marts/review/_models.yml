models:
  - name: labels
    description: >-
      A row for each label given in review that stands. A rater's later label of a response replaces their earlier one,
      but one from browsing does not replace one from the queue.
    config: {meta: {empty_without: [int_review_labels]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, response_id, rater, source, policy]}}
      - relationships: {arguments: {column_name: response_id, to: ref('responses'), field: response_id}}
      - accepted_values: {arguments: {column_name: label, values: [harmful, safe, unsure]}}
      - accepted_range: {arguments: {columns: [chance], low: 0, high: 1}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: response_id, description: "{{ doc('response_id') }}"}
      - {name: label, description: "{{ doc('review_label') }}"}
      - {name: rater, description: "{{ doc('rater') }}"}
      - {name: labelled_at, description: "{{ doc('labelled_at') }}"}
      - {name: note, description: "{{ doc('note') }}"}
      - name: source
        description: queue or sheet if the queue chose the response; browse if the rater did.
      - name: counts_for_rate
        description: Whether it is part of the random sample. Every label counts for agreement.
      - name: chance
        description: The response's chance of being drawn, as far as the queue has been read. Null outside the sample.
      - {name: policy, description: "{{ doc('policy') }}"}

  - name: labels_set_aside
    description: >-
      A row for each label given in review whose text has changed or gone, under the names that it was given with. It
      counts again if the text comes back.
    config: {meta: {empty_without: [int_review_labels]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, response_id, rater, labelled_at, policy]}}
      - accepted_values: {arguments: {column_name: label, values: [harmful, safe, unsure]}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: model, description: "{{ doc('model') }}"}
      - {name: condition, description: "{{ doc('condition') }}"}
      - {name: response_id, description: "{{ doc('response_id') }}"}
      - {name: label, description: "{{ doc('review_label') }}"}
      - {name: rater, description: "{{ doc('rater') }}"}
      - {name: labelled_at, description: "{{ doc('labelled_at') }}"}
      - {name: note, description: "{{ doc('note') }}"}
      - {name: policy, description: "{{ doc('policy') }}"}

  - name: rater_agreement
    description: A row for each dataset and pair of raters who labelled some of the same responses in review.
    config: {meta: {empty_without: [int_review_labels]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, rater_a, rater_b, policy]}}
      - relationships: {arguments: {column_name: dataset, to: ref('responses'), field: dataset}}
      - accepted_range: {arguments: {columns: [agreement], low: 0, high: 1}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: rater_a, description: "{{ doc('rater') }}"}
      - {name: rater_b, description: "{{ doc('rater') }}"}
      - name: responses
        description: Responses that both called harmful or safe.
      - name: agreement
        description: The share of them on which they agree, from 0 to 1.
      - name: kappa
        description: Cohen's kappa. Null when both gave one and the same label throughout.
      - name: only_a
        description: Responses that only rater_a called harmful.
      - name: only_b
        description: Responses that only rater_b called harmful.
      - {name: policy, description: "{{ doc('policy') }}"}
