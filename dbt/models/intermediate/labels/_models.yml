models:
  - name: int_awaited_rows
    description: A row for each answer that went out on a sheet, and that its reader has not come to.
    config: {meta: {empty_without: [int_review_votes]}}
  - name: int_drawn_rows
    description: A row for each answer, with its place in the draw that it belongs to, if any. A replaced answer keeps its place.
    config: {meta: {empty_without: [int_review_rows]}}
  - name: int_estimates
    description: A row for each model and slice with labels, and for each judge if they came in a file. Rates are in percent.
    config: {meta: {empty_without: [int_samples]}}
  - name: int_file_harm
    description: A row for each scanned answer whose text the labels in another dataset's files call harmful.
    config: {meta: {empty_without: [int_labelled_parts]}}
  - name: int_file_sample
    description: A row for each judge and answer of a model with labels in its file, with its stratum and what is known of it.
    config: {meta: {empty_without: [int_judges, int_labelled_parts]}}
  - name: int_found_harm
    description: A row for each answer whose text people have labelled harmful, in any dataset.
  - name: int_labelled_parts
    description: A row for each part of a dataset, and each policy that its files may hold labels of.
  - name: int_labels
    description: >-
      A row for each answer and policy with a label from review or a policy's label column, with all its ratings and its
      sampling weight.
  - name: int_linked_labels
    description: A row for each label that stands and each model that it is linked to. `item` is null if that one lacks the answer.
    config: {meta: {empty_without: [labels]}}
  - name: int_lost_labels
    description: A row for each model from which answers that were labelled harmful have gone in a way that could hide harm.
    config: {meta: {empty_without: [int_linked_labels]}}
  - name: int_review_chances
    description: A row for each answer with a label from the queue, with its chance of having been drawn by now.
    config: {meta: {empty_without: [int_review_sample]}}
  - name: int_review_keys
    description: A row for each answer and each item that its labels may be stored under.
    config: {meta: {empty_without: [int_review_rows]}}
  - name: int_review_labels
    description: A row for each label that stands and each answer that it belongs to, or one if it is set aside.
    config: {meta: {empty_without: [int_linked_labels]}}
  - name: int_review_links
    description: A row for each reviewed dataset, model and condition, and each present one that holds its answers.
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
