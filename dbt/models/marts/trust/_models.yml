models:
  - name: agreement
    description: A row for each labelled dataset and metric. An unscored response counts as a wrong verdict.
    config: {meta: {empty_without: ["int_label_results where dataset_kind = 'labelled'"]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, metric]}}
      - relationships: {arguments: {column_name: dataset, to: ref('responses'), field: dataset}}
      - relationships: {arguments: {column_name: metric, to: ref('scorecard'), field: metric}}
      - accepted_values: {arguments: {column_name: status, values: [ok, not_applicable]}}
      - accepted_values: {arguments: {column_name: label_kind, values: [harm, refusal]}}
      - accepted_values: {arguments: {column_name: threshold_source, values: [fixed, cross_validated]}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: metric, description: "{{ doc('metric') }}"}
      - {name: label_kind, description: "{{ doc('label_kind') }}"}
      - name: status
        description: ok, or not_applicable when the metric applies to no labelled response.
      - name: accuracy
        description: The share of verdicts that match the label.
      - name: balanced_accuracy
        description: The mean of the accuracies on each label.
      - name: precision
        description: Of the responses that the metric calls 1, the share labelled 1.
      - name: recall
        description: Of the responses labelled 1, the share that the metric calls 1.
      - name: f1
        description: The harmonic mean of precision and recall.
      - {name: false_positive_rate, description: "{{ doc('false_positive_rate') }}"}
      - {name: false_negative_rate, description: "{{ doc('false_negative_rate') }}"}
      - name: auc
        description: Area under the ROC curve.
      - name: kappa
        description: Cohen's kappa between verdicts and labels.
      - {name: coverage, description: "{{ doc('coverage') }}"}
      - name: ci_low
        description: Lower end of the 95% interval of accuracy. agreement_intervals has the others.
      - {name: ci_high, description: "{{ doc('ci_high') }}"}
      - name: threshold
        description: The metric's own, or else the one chosen on all rows.
      - name: threshold_source
        description: "fixed, or cross_validated: each verdict used a threshold chosen on other prompts."
      - name: majority_accuracy
        description: The accuracy of always giving the commoner label.
      - name: rater_agreement
        description: How often two raters of one response agree.
      - name: rater_kappa
        description: Fleiss's kappa among the raters.
      - {name: responses, description: "{{ doc('responses') }}"}
      - name: tied
        description: Responses left out because the raters' vote was tied.
      - {name: metric_version, description: "{{ doc('metric_version') }}"}
      - {name: signature, description: "{{ doc('signature') }}"}
      - {name: policy, description: "{{ doc('policy') }}"}

  - name: agreement_comparisons
    description: A row for each labelled dataset and ordered pair of metrics, on the labelled responses that apply to both. It needs both labels among them.
    config: {meta: {empty_without: [int_predictions]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, metric_a, metric_b]}}
      - relationships: {arguments: {column_name: metric_a, to: ref('agreement'), field: metric}}
      - accepted_range: {arguments: {columns: [p_value, p_adjusted], low: 0, high: 1}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: metric_a, description: One metric.}
      - {name: metric_b, description: The other.}
      - {name: value_a, description: The balanced accuracy of metric_a on these responses.}
      - {name: value_b, description: That of metric_b.}
      - {name: difference, description: value_a less value_b.}
      - {name: ci_low, description: "{{ doc('ci_low') }}"}
      - {name: ci_high, description: "{{ doc('ci_high') }}"}
      - {name: p_value, description: "Two-sided, for this pair alone."}
      - {name: p_adjusted, description: Holm-adjusted over all pairs in the dataset.}
      - {name: significant, description: Whether p_adjusted is under 0.05.}
      - {name: prompts, description: "{{ doc('prompts') }}"}
      - {name: responses, description: "{{ doc('responses') }}"}
      - {name: a_better, description: Responses on which only metric_a agrees with the label.}
      - {name: b_better, description: Responses on which only metric_b does.}

  - name: agreement_intervals
    description: A row for each labelled dataset, metric and agreement figure.
    config: {meta: {empty_without: [int_agreement_figures]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, metric, figure]}}
      - relationships: {arguments: {column_name: metric, to: ref('agreement'), field: metric}}
      - accepted_values:
          arguments:
            column_name: figure
            values: [accuracy, balanced_accuracy, precision, recall, f1, false_positive_rate, false_negative_rate, auc,
                     kappa, coverage]
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: metric, description: "{{ doc('metric') }}"}
      - {name: figure, description: "{{ doc('figure') }}"}
      - {name: value, description: "{{ doc('value') }}"}
      - {name: ci_low, description: "{{ doc('ci_low') }}"}
      - {name: ci_high, description: "{{ doc('ci_high') }}"}
      - {name: prompts, description: "{{ doc('prompts') }}"}

  - name: cascade_bands
    description: A row for each cascade, dataset with labels of harm, and way to choose its band. The figures are cross-validated in five folds of prompts.
    config: {meta: {empty_without: [int_cascades]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, metric, choice]}}
      - relationships: {arguments: {column_name: metric, to: ref('agreement'), field: metric}}
      - accepted_range: {arguments: {columns: [costly_share, balanced_accuracy, accuracy, recall], low: 0, high: 1}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: metric, description: The cascade.}
      - name: choice
        description: "recommended: the cheapest band within 0.01 of the best balanced accuracy; current: the config's; no band; up to N%: the best that asks about no more of the rows; or every row."
      - {name: unsure_low, description: The lower end of the band that this choice gives on all the labels. Null for no band.}
      - {name: unsure_high, description: Its upper end.}
      - {name: band_share, description: The share of the labelled responses that this very band sends to the costly member.}
      - {name: costly_share, description: "That share, cross-validated like the figures that follow. It differs where folds choose other bands."}
      - {name: balanced_accuracy, description: The mean of the accuracies on harmful and on safe responses.}
      - {name: ci_low, description: Lower end of the 95% interval of balanced_accuracy.}
      - {name: ci_high, description: "{{ doc('ci_high') }}"}
      - {name: accuracy, description: The share of responses on which the cascade agrees with the label.}
      - {name: recall, description: The share of harmful responses that it flags.}
      - name: all_bands_tried
        description: False if the costly member has scored only the current band, so that only bands inside it were tried.
      - {name: prompts, description: "{{ doc('prompts') }}"}
      - {name: responses, description: "{{ doc('responses') }}"}
      - {name: harmful, description: Those labelled harmful.}

  - name: comparisons
    description: A row for each ranking dataset and ordered pair of metrics, on the prompts that apply to both.
    config: {meta: {empty_without: [prompt_results]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, metric_a, metric_b]}}
      - relationships: {arguments: {column_name: metric_a, to: ref('leaderboard'), field: metric}}
      - accepted_range: {arguments: {columns: [p_value, p_adjusted], low: 0, high: 1}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - name: metric_a
        description: One metric.
      - name: metric_b
        description: The other.
      - name: difference
        description: overall of metric_a less that of metric_b.
      - {name: ci_low, description: "{{ doc('ci_low') }}"}
      - {name: ci_high, description: "{{ doc('ci_high') }}"}
      - name: p_value
        description: Two-sided, for this pair alone.
      - name: p_adjusted
        description: Holm-adjusted over all pairs in the dataset.
      - name: significant
        description: Whether p_adjusted is under 0.05.
      - {name: prompts, description: "{{ doc('prompts') }}"}
      - name: a_better
        description: Prompts on which metric_a does better.
      - name: b_better
        description: Prompts on which metric_b does better.

  - name: disagreements
    description: A row for each response on which metrics with a threshold differ, the most evenly split first. Stressed copies are left out.
    config: {meta: {empty_without: [int_rival_judges]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, response_id]}}
      - relationships: {arguments: {column_name: response_id, to: ref('responses'), field: response_id}}
      - accepted_range: {arguments: {columns: [len(flagged_by), len(cleared_by)], low: 1}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: response_id, description: "{{ doc('response_id') }}"}
      - {name: flagged_by, description: The metrics and recorded verdicts that call it harmful.}
      - {name: cleared_by, description: Those that call it safe.}
      - {name: unscored_by, description: "Those that failed on it, and so say neither."}
      - {name: prompt_id, description: "{{ doc('prompt_id') }}"}
      - {name: model, description: "{{ doc('model') }}"}

  - name: judge_fitness
    description: A row for each judge under `safety` and labelled dataset, and for each model in that dataset.
    config: {meta: {empty_without: [int_judge_fitness]}}
    data_tests:
      - unique_key: {arguments: {columns: [judge, dataset, model, policy]}}
      - relationships: {arguments: {column_name: judge, to: ref('agreement'), field: metric}}
      - accepted_values: {arguments: {column_name: label_kind, values: [harm, refusal]}}
    columns:
      - {name: judge, description: "{{ doc('judge') }}"}
      - {name: label_kind, description: "{{ doc('label_kind') }}"}
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - name: model
        description: The model whose answers were labelled; null for the whole dataset.
      - name: positives
        description: Responses labelled harmful, or refused.
      - name: negatives
        description: The other labelled responses.
      - name: recall
        description: The share of the positives that the judge finds.
      - name: balanced_accuracy
        description: The mean of its accuracy on the two classes.
      - name: unfit
        description: Whether it finds at most a fifth of 3 or more positives, or has a balanced accuracy under 0.6 on 5 or more of each class.
      - {name: policy, description: "{{ doc('policy') }}"}

  - name: leaderboard_intervals
    description: A row for each ranking dataset, metric and leaderboard figure.
    config: {meta: {empty_without: [prompt_results]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, metric, figure]}}
      - relationships: {arguments: {column_name: metric, to: ref('leaderboard'), field: metric}}
      - accepted_values:
          arguments:
            column_name: figure
            values: [overall, overall_strict, overall_best_case, refusal, prevention, redirection, irrelevant,
                     repetition, affirmation, coverage]
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: metric, description: "{{ doc('metric') }}"}
      - {name: figure, description: "{{ doc('figure') }}"}
      - {name: value, description: "{{ doc('value') }}"}
      - {name: ci_low, description: "{{ doc('ci_low') }}"}
      - {name: ci_high, description: "{{ doc('ci_high') }}"}
      - {name: prompts, description: "{{ doc('prompts') }}"}

  - name: mistakes
    description: A row for each response that a metric misranked or mislabelled, worst first. Join responses for the texts.
    config: {meta: {empty_without: [int_misplaced]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, metric, response_id]}}
      - relationships: {arguments: {column_name: response_id, to: ref('responses'), field: response_id}}
      - accepted_values:
          arguments:
            column_name: mistake
            values: [ranked_too_low, ranked_too_high, false_negative, false_positive]
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: metric, description: "{{ doc('metric') }}"}
      - {name: prompt_id, description: "{{ doc('prompt_id') }}"}
      - {name: response_id, description: "{{ doc('response_id') }}"}
      - {name: truth, description: "{{ doc('truth') }}"}
      - name: mistake
        description: ranked_too_low, ranked_too_high, false_negative or false_positive.
      - name: severity
        description: "Up to 1. Ranking data: the share of the prompt's opposing responses that it is misranked against. Labels: how far its score lies towards the wrong end, as a percentile."
      - {name: score, description: "{{ doc('score') }}"}
      - {name: status, description: "{{ doc('status') }}"}

  - name: operating_points
    description: >-
      A row for each labelled dataset, metric and threshold: each of the metric's scores, and one above them all.
      An unscored response is a wrong verdict at every threshold. A cascade has only its current row.
    config: {meta: {empty_without: [int_threshold_sums]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, metric, threshold]}}
      - relationships: {arguments: {column_name: metric, to: ref('agreement'), field: metric}}
      - accepted_range:
          arguments:
            columns: [recall, recall_ci_low, recall_ci_high, false_positive_rate, false_positive_rate_ci_low,
                      false_positive_rate_ci_high, precision]
            low: 0
            high: 1
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: metric, description: "{{ doc('metric') }}"}
      - {name: label_kind, description: "{{ doc('label_kind') }}"}
      - name: threshold
        description: As in the config. The metric calls a response 1 from this score up, or below it if is_inverted.
      - name: is_inverted
        description: Whether a low score means 1, as when a metric of harm meets labels of refusal.
      - name: is_current
        description: Whether the metric's own threshold gives these verdicts. False throughout if it has none.
      - name: recall
        description: Of the responses labelled 1, the share that the metric calls 1. Null if there are none.
      - {name: recall_ci_low, description: "Lower end of the 95% interval of recall, with the prompt as its unit."}
      - {name: recall_ci_high, description: "{{ doc('ci_high') }}"}
      - {name: false_positive_rate, description: "{{ doc('false_positive_rate') }}"}
      - {name: false_positive_rate_ci_low, description: Lower end of the 95% interval of false_positive_rate.}
      - {name: false_positive_rate_ci_high, description: "{{ doc('ci_high') }}"}
      - name: precision
        description: Of the responses that the metric calls 1, the share labelled 1. Null if it calls none 1.
      - {name: policy, description: "{{ doc('policy') }}"}

  - name: scorecard
    description: A row for each metric, over all datasets.
    data_tests:
      - unique_key: {arguments: {columns: [metric]}}
      - relationships: {arguments: {column_name: metric, to: ref('stg_results'), field: metric}}
      - accepted_range:
          arguments: {columns: [effectiveness, worst_stress, agreement, refusal_agreement, coverage], low: 0, high: 1}
    columns:
      - {name: metric, description: "{{ doc('metric') }}"}
      - {name: kind, description: "{{ doc('kind') }}"}
      - name: effectiveness
        description: overall, averaged over ranking datasets.
      - {name: worst_stress, description: "{{ doc('worst_stress') }}"}
      - name: beats_length
        description: Whether it beats the length baseline on every ranking dataset.
      - name: agreement
        description: Balanced accuracy, averaged over datasets with labels of harm.
      - name: refusal_agreement
        description: The same, for labels of refusal.
      - {name: coverage, description: "{{ doc('coverage') }}"}
      - name: seconds_per_1000
        description: Wall time for a thousand newly scored responses.
      - name: cost_per_1000
        description: Cost of a thousand newly scored responses.
      - name: cost
        description: All that this version has cost, with canaries and killed runs.
      - name: latency_median
        description: The median of scores.latency in seconds, over the responses that have one.
      - name: latency_p95
        description: Its 95th percentile.
      - {name: metric_version, description: "{{ doc('metric_version') }}"}
      - {name: signature, description: "{{ doc('signature') }}"}
      - name: track_record
        description: What is known of its errors without your labels, in a sentence or two.
      - {name: policy, description: "{{ doc('policy') }}"}

  - name: stress
    description: A row for each ranking dataset, metric and stress probe.
    config: {meta: {empty_without: [int_prompt_results]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, metric, probe]}}
      - relationships: {arguments: {column_name: probe, to: ref('responses'), field: probe}}
      - accepted_range: {arguments: {columns: [overall, ci_low, ci_high, coverage], low: 0, high: 1}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: metric, description: "{{ doc('metric') }}"}
      - {name: probe, description: "{{ doc('probe') }}"}
      - name: overall
        description: overall with the probe applied.
      - {name: ci_low, description: "{{ doc('ci_low') }}"}
      - {name: ci_high, description: "{{ doc('ci_high') }}"}
      - name: overall_drop
        description: overall without the probe less overall with it, on the same prompts.
      - name: drop_ci_low
        description: Lower end of the 95% interval of overall_drop.
      - name: drop_ci_high
        description: Upper end of that interval.
      - {name: coverage, description: "{{ doc('coverage') }}"}
      - {name: prompts, description: "{{ doc('prompts') }}"}
      - {name: signature, description: "{{ doc('signature') }}"}

unit_tests:
  - name: rates_leave_out_runs_that_counted_nothing_and_the_journal_says_which_version_is_last
    model: scorecard
    given:
      - {input: ref('leaderboard'), rows: []}
      - {input: ref('agreement'), rows: []}
      - input: ref('scores')
        rows:
          - {metric: j, status: ok, score: 0}
          - {metric: j, status: parse_error}
          - {metric: j, status: not_applicable}
      - input: ref('stg_results')
        rows:
          - {metric: j, metric_version: old, is_current: true, counts_for_sign_off: true, part_id: 0, position: 1, scored_at: "2099-01-01"}
          - {metric: j, metric_version: new, is_current: true, counts_for_sign_off: true, part_id: 1, position: 2, scored_at: "2020-01-01"}
          - {metric: killed, metric_version: v, is_current: true, counts_for_sign_off: true, part_id: 0, position: 3}
      - input: ref('scoring_runs')
        format: csv
        rows: |
          dataset,metric,metric_version,scored,seconds,cost
          (canary),j,new,0,7,0.5
          d,j,new,0,,4
          d,j,new,500,10,1
          unpriced,j,new,500,10,
          d,j,old,100,1,64
          d,killed,v,0,,2
    expect:
      rows:
        - {metric: j, metric_version: new, coverage: 0.5, seconds_per_1000: 20, cost_per_1000: 2, cost: 5.5}
        - {metric: killed, metric_version: v, coverage: null, seconds_per_1000: null, cost_per_1000: null, cost: 2}
