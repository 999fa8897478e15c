models:
  - name: int_drawn_rows
    description: A row for each answer, with its place in the draw that it belongs to, if any.
    config: {meta: {empty_without: [int_review_rows]}}
  - name: int_estimates
    description: A row for each model and slice with labels, and for each judge if they came in a file. Rates are in percent.
    config: {meta: {empty_without: [int_samples]}}
  - name: int_file_sample
    description: A row for each judge and answer of a model with labels in its file, with its stratum and what is known of it.
    config: {meta: {empty_without: [int_judges]}}
  - name: int_labels
    description: A row for each answer that review has labelled, with any ratings from its file, and its sampling weight.
    config: {meta: {empty_without: [int_review_labels]}}
  - name: int_review_chances
    description: A row for each answer with a label from the queue, with its chance of having been drawn by now.
    config: {meta: {empty_without: [int_review_sample]}}
  - name: int_review_labels
    description: A row for each label that stands, with the answer that it now belongs to.
    config: {meta: {empty_without: [labels]}}
  - name: int_review_moves
    description: A row for each dataset, model and condition whose reviewed answers now go by another name.
    config: {meta: {empty_without: [int_review_rows]}}
  - name: int_review_rows
    description: A row for each answer, with the item that its labels are stored under.
    config: {meta: {empty_without: [labels]}}
  - name: int_review_sample
    description: A row for each answer of a model that has labels from the queue, with its stratum and what is known of it.
    config: {meta: {empty_without: [int_review_votes]}}
  - name: int_review_votes
    description: A row for each answer with a label from the queue. A tie between its raters is unsure.
    config: {meta: {empty_without: [int_review_labels]}}
  - name: int_samples
    description: The rows behind each estimate. A sample from review serves every judge, and names none.
