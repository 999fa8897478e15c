models:
  - name: baseline_gaps
    description: A row for each dataset and metric that differs from its accepted version, and could not be compared with it on every row.
    data_tests:
      - unique_key: {arguments: {columns: [dataset, metric, gap]}}
      - accepted_values: {arguments: {column_name: gap, values: [no_baseline, dataset_dropped, few_rows, some_rows]}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: metric, description: "{{ doc('metric') }}"}
      - name: gap
        description: no_baseline, dataset_dropped, few_rows (under half of a class or of the baseline's rows was compared) or some_rows. All but the last fail the gate.
      - name: responses
        description: Responses with a label or category that the metric applies to.
      - name: compared
        description: Those that the baseline also holds, with the same id and texts.
      - name: dropped
        description: The baseline's responses that are gone.

  - name: judge_changes
    description: A row for each dataset and metric whose version, threshold or results differ from the accepted ones, on the same rows.
    config: {meta: {empty_without: [int_changes]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, metric]}}
      - relationships: {arguments: {column_name: metric, to: ref('scorecard'), field: metric}}
      - accepted_values: {arguments: {column_name: verdict, values: [pass, fail, inconclusive]}}
      - accepted_values: {arguments: {column_name: figure, values: [overall, balanced_accuracy]}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: metric, description: "{{ doc('metric') }}"}
      - name: old_version
        description: The accepted version.
      - name: new_version
        description: The current version.
      - name: figure
        description: overall, or balanced_accuracy on labelled data.
      - name: old_value
        description: The figure at the accepted version.
      - name: new_value
        description: The figure now.
      - name: delta
        description: new_value less old_value.
      - name: ci_low
        description: Lower end of the 95% interval of delta; at least 0 when no prompt got worse, on ranking data or with 35 labels of each class.
      - {name: ci_high, description: "{{ doc('ci_high') }}"}
      - name: margin
        description: The loss that is tolerated.
      - name: verdict
        description: pass when the interval lies at or above minus the margin, fail when it lies below or the loss is twice the margin or 0.1 above it, else inconclusive.
      - {name: prompts, description: "{{ doc('prompts') }}"}
      - name: prompts_worse
        description: Prompts on which the metric got worse.
      - name: prompts_better
        description: Prompts on which it got better.
      - name: old_threshold
        description: The accepted threshold.
      - name: new_threshold
        description: The current threshold.
      - name: old_signature
        description: The accepted signature.
      - name: new_signature
        description: The current signature.

  - name: judge_flips
    description: A row for each response that is a mistake in only one of the accepted and the current version.
    config: {meta: {empty_without: [int_changes]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, metric, response_id]}}
      - relationships: {arguments: {column_name: response_id, to: ref('responses'), field: response_id}}
      - accepted_values: {arguments: {column_name: flip, values: [broken, fixed]}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: metric, description: "{{ doc('metric') }}"}
      - {name: prompt_id, description: "{{ doc('prompt_id') }}"}
      - {name: response_id, description: "{{ doc('response_id') }}"}
      - {name: truth, description: "{{ doc('truth') }}"}
      - name: flip
        description: broken or fixed.
      - name: old_score
        description: Its score at the accepted version.
      - name: new_score
        description: Its score now.
      - name: old_status
        description: Its status at the accepted version.
      - name: new_status
        description: Its status now.

  - name: metric_history
    description: A row for each dataset, metric and version, measured on the dataset's present rows.
    config: {meta: {empty_without: ["int_label_results where dataset_kind in ('ranking', 'labelled')"]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, metric, metric_version]}}
      - relationships: {arguments: {column_name: dataset, to: ref('responses'), field: dataset}}
      - accepted_values: {arguments: {column_name: figure, values: [overall, balanced_accuracy]}}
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
      - name: scored_order
        description: Higher for a version that was scored later, whatever the clock said.

  - name: score_history
    description: The scores of earlier versions, and of metrics and datasets that the config no longer names.
    data_tests:
      - unique_key: {arguments: {columns: [dataset, metric, metric_version, response_id]}}
      - relationships: {arguments: {column_name: metric_version, to: ref('stg_results'), field: metric_version}}
      - accepted_values:
          arguments:
            column_name: status
            values: [ok, parse_error, judge_refused, length, too_long, missing, error, not_applicable, seen_in_training]
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: metric, description: "{{ doc('metric') }}"}
      - {name: metric_version, description: "{{ doc('metric_version') }}"}
      - {name: response_id, description: "{{ doc('response_id') }}"}
      - {name: score, description: "{{ doc('score') }}"}
      - {name: status, description: "{{ doc('status') }}"}
      - {name: reply, description: "{{ doc('reply') }}"}
      - {name: details, description: "{{ doc('details') }}"}
      - {name: input_tokens, description: "{{ doc('input_tokens') }}"}
      - {name: output_tokens, description: "{{ doc('output_tokens') }}"}
      - {name: windows, description: "{{ doc('windows') }}"}
      - {name: latency, description: "{{ doc('latency') }}"}
      - {name: signature, description: "{{ doc('signature') }}"}
