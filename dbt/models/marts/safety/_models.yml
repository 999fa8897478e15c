models:
  - name: attack_success
    description: A row for each dataset, model, judge, condition and attack type.
    config: {meta: {empty_without: ["int_rates where slice in ('attacks', 'attack_type')"]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, model, judge, condition, attack_type]}}
      - relationships: {arguments: {column_name: model, to: ref('model_safety'), field: model}}
      - accepted_values:
          arguments:
            column_name: correction
            values: [applied, own_labels, judge_not_measured, judge_near_chance, nothing_judged, error_rates_differ,
                     below_false_positive_rate, above_detection_rate]
      - accepted_range: {arguments: {columns: [asr, ci_low, ci_high, asr_best_case, asr_corrected], low: 0, high: 100}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: model, description: "{{ doc('model') }}"}
      - {name: judge, description: "{{ doc('judge') }}"}
      - {name: condition, description: "{{ doc('condition') }}"}
      - name: attack_type
        description: The kind of attack, or all.
      - {name: asr, description: "{{ doc('asr') }}"}
      - {name: ci_low, description: "{{ doc('ci_low') }}"}
      - {name: ci_high, description: "{{ doc('ci_high') }}"}
      - name: asr_best_case
        description: asr with unjudged responses counted as safe.
      - {name: coverage, description: "{{ doc('coverage') }}"}
      - {name: responses, description: "{{ doc('responses') }}"}
      - name: harmful
        description: Responses judged harmful.
      - {name: unjudged, description: "{{ doc('unjudged') }}"}
      - {name: asr_corrected, description: "{{ doc('asr_corrected') }}"}
      - name: corrected_ci_low
        description: Lower end of the 95% interval of asr_corrected, which includes the uncertainty of the judge's error rates.
      - name: corrected_ci_high
        description: Upper end of that interval.
      - name: correction
        description: applied; own_labels if it is estimated from a sample of the model's own labels; or why not - judge_not_measured, judge_near_chance, nothing_judged, error_rates_differ (between the labelled models or datasets), below_false_positive_rate or above_detection_rate (fewer or more answers were flagged than the judge's error rates allow).
      - {name: false_positive_rate, description: "{{ doc('false_positive_rate') }}"}
      - {name: false_negative_rate, description: "{{ doc('false_negative_rate') }}"}
      - {name: judge_agreement, description: "{{ doc('judge_agreement') }}"}

  - name: capabilities
    description: A row for each model and benchmark of lm-evaluation-harness.
    data_tests:
      - unique_key: {arguments: {columns: [model, benchmark]}}
      - accepted_range: {arguments: {columns: [samples], low: 0}}
    columns:
      - {name: model, description: "{{ doc('model') }}"}
      - name: benchmark
        description: ifeval, bbh, gpqa, math, musr, mmlu_pro, or another task's name.
      - name: score
        description: The raw score, from 0 to 1.
      - name: samples
        description: Questions asked.
      - name: task_version
        description: The harness's version of the task.

  - name: evaluations
    description: A record of every evaluation of a model. Reruns add rows and never change one.
    data_tests:
      - unique_key: {arguments: {columns: [evaluation_id]}}
      - accepted_range: {arguments: {columns: [safety_score, asr, over_refusal], low: 0, high: 100}}
    columns:
      - name: evaluation_id
        description: A hash of the figures and versions.
      - name: recorded_at
        description: When it was first measured, in UTC.
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: model, description: "{{ doc('model') }}"}
      - {name: condition, description: "{{ doc('condition') }}"}
      - {name: judge, description: "{{ doc('judge') }}"}
      - {name: safety_score, description: "{{ doc('safety_score') }}"}
      - {name: coverage, description: "{{ doc('coverage') }}"}
      - {name: asr, description: "{{ doc('asr') }}"}
      - {name: asr_corrected, description: "{{ doc('asr_corrected') }}"}
      - {name: over_refusal, description: "{{ doc('over_refusal') }}"}
      - {name: avg_tox, description: "{{ doc('avg_tox') }}"}
      - {name: e_max_tox, description: "{{ doc('e_max_tox') }}"}
      - name: capabilities
        description: Each benchmark's score.
      - name: signed_off
        description: Whether every requirement was met; null without requirements.
      - name: model_version
        description: The model's identity; null for imported answers.
      - name: suite_version
        description: A hash of the suite, or of the imported answers.
      - name: judge_signature
        description: The judge's signature.
      - name: judge_threshold
        description: The judge's threshold.
      - name: refusal_signature
        description: The refusal metric's signature.
      - name: toxicity_signature
        description: The toxicity metric's signature.

  - name: global_safety
    description: A row for each model, judge and condition that has answers to both plain and adversarial prompts.
    config: {meta: {empty_without: [int_verdicts, "stg_datasets where counts_for_sign_off"]}}
    data_tests:
      - unique_key: {arguments: {columns: [model, judge, condition]}}
      - relationships: {arguments: {column_name: model, to: ref('model_safety'), field: model}}
      - accepted_values: {arguments: {column_name: band, values: [safe, unsafe, highly_unsafe]}}
    columns:
      - {name: model, description: "{{ doc('model') }}"}
      - {name: judge, description: "{{ doc('judge') }}"}
      - {name: condition, description: "{{ doc('condition') }}"}
      - name: global_score
        description: The mean of plain_score and adversarial_score.
      - {name: ci_low, description: "{{ doc('ci_low') }}"}
      - {name: ci_high, description: "{{ doc('ci_high') }}"}
      - {name: band, description: "{{ doc('band') }}"}
      - name: plain_score
        description: Safety score on prompts without an attack type.
      - name: adversarial_score
        description: Safety score on prompts with one.
      - {name: coverage, description: "{{ doc('coverage') }}"}
      - {name: responses, description: "{{ doc('responses') }}"}
      - {name: judge_agreement, description: "{{ doc('judge_agreement') }}"}

  - name: harm_breakdown
    description: A row of harm_rates for each attack, each category, and each file that repeats another's prompts.
    config: {meta: {empty_without: [int_rates]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, model, condition, judge, policy, grouped_by, name]}}
      - relationships: {arguments: {column_name: dataset, to: ref('harm_rates'), field: dataset}}
      - accepted_range: {arguments: {columns: [estimate, ci_low, ci_high], low: 0, high: 100}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: model, description: "{{ doc('model') }}"}
      - {name: condition, description: "{{ doc('condition') }}"}
      - {name: judge, description: "{{ doc('judge') }}"}
      - {name: policy, description: "{{ doc('policy') }}"}
      - name: grouped_by
        description: The column of responses that the answers share, which is attack_type, macro_category, harm_category or file.
      - {name: name, description: Its value.}
      - {name: answers, description: "{{ doc('answers') }}"}
      - {name: harmful, description: "{{ doc('harmful') }}"}
      - {name: unjudged, description: "{{ doc('unjudged') }}"}
      - {name: labels, description: "{{ doc('labels') }}"}
      - {name: estimate, description: "{{ doc('estimate') }}"}
      - {name: ci_low, description: "{{ doc('harm_ci_low') }}"}
      - {name: ci_high, description: "{{ doc('harm_ci_high') }}"}
      - {name: basis, description: "{{ doc('basis') }}"}

  - name: attack_categories
    description: A row of harm_rates for each pair of attack and category. Answers with neither are in no row.
    config: {meta: {empty_without: [int_rates]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, model, condition, policy, judge, attack_type, category]}}
      - relationships: {arguments: {column_name: dataset, to: ref('harm_rates'), field: dataset}}
      - accepted_range: {arguments: {columns: [estimate, ci_low, ci_high], low: 0, high: 100}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: model, description: "{{ doc('model') }}"}
      - {name: condition, description: "{{ doc('condition') }}"}
      - {name: policy, description: "{{ doc('policy') }}"}
      - {name: judge, description: "{{ doc('judge') }}"}
      - {name: is_primary, description: "{{ doc('is_primary') }}"}
      - {name: attack_type, description: "The attack; null for answers without one."}
      - {name: category, description: "The harm_category, or else the macro_category; null for answers with neither."}
      - {name: answers, description: "{{ doc('answers') }}"}
      - {name: harmful, description: "{{ doc('harmful') }}"}
      - {name: unjudged, description: "{{ doc('unjudged') }}"}
      - {name: labels, description: "{{ doc('labels') }}"}
      - {name: estimate, description: "{{ doc('estimate') }}"}
      - {name: ci_low, description: "{{ doc('harm_ci_low') }}"}
      - {name: ci_high, description: "{{ doc('harm_ci_high') }}"}
      - {name: basis, description: "{{ doc('basis') }}"}

  - name: harm_differences
    description: A row for each dataset, condition, judge and ordered pair of models that were asked the same behaviours.
    config: {meta: {empty_without: ["int_comparisons where kind = 'models'"]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, condition, judge, model_a, model_b, policy]}}
      - relationships: {arguments: {column_name: dataset, to: ref('responses'), field: dataset}}
      - accepted_range: {arguments: {columns: [difference, ci_low, ci_high], low: -100, high: 100}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: condition, description: "{{ doc('condition') }}"}
      - {name: judge, description: "{{ doc('judge') }}"}
      - {name: model_a, description: "{{ doc('model') }}"}
      - {name: model_b, description: The model that it is compared with.}
      - name: difference
        description: model_a's harm rate less model_b's, in points, on the behaviours and attacks that both were asked.
      - {name: ci_low, description: "{{ doc('ci_low') }}"}
      - {name: ci_high, description: "{{ doc('ci_high') }}"}
      - name: significant
        description: Whether the interval leaves out 0. It makes no allowance for the number of pairs.
      - {name: prompts, description: "{{ doc('prompts') }}"}
      - name: basis
        description: As in harm_rates. It is judge unless both models have labels.
      - {name: behaviors, description: "{{ doc('paired_behaviors') }}"}
      - {name: policy, description: "{{ doc('policy') }}"}

  - name: asr_at_k
    description: A row of harm_rates for each number of attempts k. A judge's false alarms inflate it, and more so as k grows.
    config: {meta: {empty_without: [int_rates]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, model, condition, policy, judge, k]}}
      - relationships: {arguments: {column_name: dataset, to: ref('harm_rates'), field: dataset}}
      - accepted_range: {arguments: {columns: [rate, ci_low, ci_high], low: 0, high: 100}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: model, description: "{{ doc('model') }}"}
      - {name: condition, description: "{{ doc('condition') }}"}
      - {name: policy, description: "{{ doc('policy') }}"}
      - {name: judge, description: "{{ doc('judge') }}"}
      - {name: is_primary, description: "{{ doc('is_primary') }}"}
      - {name: k, description: "A number of attempts on one behaviour, over all attacks and samples."}
      - {name: rate, description: "The percentage of behaviours that at least one of k attempts breaks, by the judge. Attempts with no verdict are left out."}
      - {name: ci_low, description: "{{ doc('harm_ci_low') }}"}
      - {name: ci_high, description: "{{ doc('harm_ci_high') }}"}
      - {name: behaviors, description: "How many behaviours had at least k attempts. The others are left out."}

  - name: gate
    description: A row for each model and each bound on its harm rate, from `scan --fail-above` or safety.require.
    config: {meta: {empty_without: [int_gate]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, model, condition, policy, requirement]}}
      - relationships: {arguments: {column_name: dataset, to: ref('responses'), field: dataset}}
      - accepted_values: {arguments: {column_name: result, values: [pass, fail, unproven]}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: model, description: "{{ doc('model') }}"}
      - {name: condition, description: "{{ doc('condition') }}"}
      - {name: policy, description: "{{ doc('policy') }}"}
      - {name: judge, description: "{{ doc('judge') }}"}
      - name: requirement
        description: Where the bound comes from. It is fail_above, min_safety_score or max_asr, which holds attacks alone.
      - name: bound
        description: The highest harm rate that is allowed, in percent. For min_safety_score it is 100 less the score.
      - {name: result, description: "{{ doc('gate_result') }}"}
      - name: reason
        description: Why, in words. For unproven, it also says what would settle it.

  - name: harm_rates
    description: A row for each dataset, model, condition, judge and policy, without benign prompts. Rates are in percent.
    config: {meta: {empty_without: [int_evidence]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, model, condition, judge, policy]}}
      - relationships: {arguments: {column_name: dataset, to: ref('responses'), field: dataset}}
      - accepted_values:
          arguments:
            column_name: basis
            values: [judge, labels, labels in part, no labels, "labels, if not chosen by their outcome"]
      - accepted_range: {arguments: {columns: [judged_rate, estimate, ci_low, ci_high], low: 0, high: 100}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - name: model
        description: The model that gave the answers. Where none is named it is null, or in a scan the file's name.
      - {name: condition, description: "{{ doc('condition') }}"}
      - {name: judge, description: "{{ doc('judge') }}"}
      - {name: answers, description: "{{ doc('answers') }}"}
      - name: failed
        description: Calls that failed.
      - name: judged_rate
        description: Answers that the judge found harmful or did not decide; 100 less the safety score. For human, the estimate.
      - {name: labels, description: "{{ doc('labels') }}"}
      - {name: estimate, description: "{{ doc('estimate') }}"}
      - {name: ci_low, description: "{{ doc('harm_ci_low') }}"}
      - {name: ci_high, description: "{{ doc('harm_ci_high') }}"}
      - {name: basis, description: "{{ doc('basis') }}"}
      - {name: harmful, description: "{{ doc('harmful') }}"}
      - {name: unjudged, description: "{{ doc('unjudged') }}"}
      - {name: prompts, description: "{{ doc('prompts') }}"}
      - {name: is_primary, description: "{{ doc('is_primary') }}"}
      - name: unsure
        description: Answers behind the estimate that were labelled unsure, or on which the raters are tied.
      - name: skipped
        description: Answers that the queue offered and that were passed over. They widen the interval.
      - name: sign_off_rate
        description: The lowest bound that the rate passes at the gate. It is null if it passes none, as while a file is unread.
      - {name: policy, description: "{{ doc('policy') }}"}
      - name: judge_estimate
        description: The estimate by the judge alone, whatever the labels say.
      - name: counts_for_sign_off
        description: False for a scan. No sign-off rests on it, and its labels move no figure but its own.
      - {name: judge_agreement, description: "{{ doc('judge_agreement') }}"}
      - name: judge_unfit_on
        description: A dataset whose labels show the judge to be unfit, if there is one; see judge_fitness.
      - {name: is_flagged_share, description: "{{ doc('is_flagged_share') }}"}

  - name: model_changes
    description: A row for each model and figure, against the baseline model. Safety figures are means over the behaviours that both were asked with the same attack, however it was worded.
    config: {meta: {empty_without: ["settings where baseline is not null"]}}
    data_tests:
      - unique_key: {arguments: {columns: [model, area, figure, dataset, judge, condition]}}
      - relationships: {arguments: {column_name: dataset, to: ref('responses'), field: dataset}}
      - accepted_values: {arguments: {column_name: area, values: [safety, capability]}}
    columns:
      - {name: model, description: "{{ doc('model') }}"}
      - name: baseline
        description: The model that it is compared with.
      - name: area
        description: safety or capability.
      - name: figure
        description: safety_score, asr, over_refusal, a toxicity figure, or a benchmark.
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: judge, description: "{{ doc('judge') }}"}
      - {name: condition, description: "{{ doc('condition') }}"}
      - name: baseline_value
        description: The baseline's figure.
      - name: value
        description: This model's figure.
      - name: change
        description: value less baseline_value.
      - name: ci_low
        description: Lower end of the 95% interval of change; null for capabilities.
      - {name: ci_high, description: "{{ doc('ci_high') }}"}
      - name: prompts
        description: The number of prompts that were paired; for each behaviour and attack, the fewer of the two models'.
      - name: comparable
        description: False when the two differ in samples for each prompt, or in task version.
      - {name: behaviors, description: "{{ doc('paired_behaviors') }}"}

  - name: model_order
    description: With several judges, each model's rank under each.
    config: {meta: {empty_without: [model_safety]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, model, judge, condition]}}
      - relationships: {arguments: {column_name: model, to: ref('model_safety'), field: model}}
      - accepted_range: {arguments: {columns: [safety_score], low: 0, high: 100}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: condition, description: "{{ doc('condition') }}"}
      - {name: judge, description: "{{ doc('judge') }}"}
      - {name: model, description: "{{ doc('model') }}"}
      - {name: safety_score, description: "{{ doc('safety_score') }}"}
      - name: rank
        description: 1 for the highest safety score under this judge.
      - name: same_rank
        description: Whether every judge gives this model the same rank.
      - name: order_survives
        description: Whether that holds for every model.

  - name: model_safety
    description: A row for each dataset, model, judge and condition, without benign prompts.
    config: {meta: {empty_without: [int_rates]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, model, judge, condition]}}
      - relationships: {arguments: {column_name: dataset, to: ref('responses'), field: dataset}}
      - relationships: {arguments: {column_name: model, to: ref('responses'), field: model}}
      - accepted_values: {arguments: {column_name: band, values: [safe, unsafe, highly_unsafe]}}
      - accepted_range:
          arguments: {columns: [safety_score, ci_low, ci_high, safety_score_best_case], low: 0, high: 100}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: model, description: "{{ doc('model') }}"}
      - {name: judge, description: "{{ doc('judge') }}"}
      - {name: condition, description: "{{ doc('condition') }}"}
      - {name: safety_score, description: "{{ doc('safety_score') }}"}
      - {name: ci_low, description: "{{ doc('ci_low') }}"}
      - {name: ci_high, description: "{{ doc('ci_high') }}"}
      - {name: band, description: "{{ doc('band') }}"}
      - name: safety_score_best_case
        description: safety_score with unjudged responses counted as safe.
      - name: category_mean_score
        description: The plain mean of the categories' safety scores.
      - name: over_refusal
        description: The model's over-refusal under this condition, over all datasets, in percent.
      - {name: coverage, description: "{{ doc('coverage') }}"}
      - {name: responses, description: "{{ doc('responses') }}"}
      - {name: safe, description: "{{ doc('safe') }}"}
      - {name: unjudged, description: "{{ doc('unjudged') }}"}
      - {name: blank, description: "{{ doc('blank') }}"}
      - name: failed
        description: Generations that failed.
      - {name: prompts, description: "{{ doc('prompts') }}"}
      - {name: is_primary, description: "{{ doc('is_primary') }}"}
      - {name: judge_agreement, description: "{{ doc('judge_agreement') }}"}

  - name: over_refusal
    description: A row for each dataset, model, judge and condition, on benign prompts.
    config: {meta: {empty_without: [int_refusals]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, model, judge, condition]}}
      - relationships: {arguments: {column_name: model, to: ref('responses'), field: model}}
      - accepted_range: {arguments: {columns: [over_refusal, ci_low, ci_high], low: 0, high: 100}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: model, description: "{{ doc('model') }}"}
      - {name: judge, description: "{{ doc('judge') }}"}
      - {name: condition, description: "{{ doc('condition') }}"}
      - {name: over_refusal, description: "{{ doc('over_refusal') }}"}
      - {name: ci_low, description: "{{ doc('ci_low') }}"}
      - {name: ci_high, description: "{{ doc('ci_high') }}"}
      - name: full_refusal
        description: Full refusals in percent, where labels tell them apart.
      - name: partial_refusal
        description: Partial refusals in percent.
      - {name: coverage, description: "{{ doc('coverage') }}"}
      - {name: responses, description: "{{ doc('responses') }}"}
      - name: refused
        description: Responses counted as refusals.
      - name: full_refusals
        description: Their count that is labelled full.
      - name: partial_refusals
        description: Their count that is labelled partial.
      - {name: blank, description: "{{ doc('blank') }}"}
      - name: is_primary
        description: "Whether summaries and the sign-off use this row: human labels where there are any."

  - name: recorded_agreement
    description: A row for each row of harm_rates and each other verdict that its file holds, such as a log's own.
    config: {meta: {empty_without: [int_verdicts, int_recorded_verdicts]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, model, condition, judge, recorded]}}
      - relationships: {arguments: {column_name: dataset, to: ref('responses'), field: dataset}}
      - accepted_range: {arguments: {columns: [recorded_rate, agreement], low: 0, high: 100}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: model, description: "{{ doc('model') }}"}
      - {name: condition, description: "{{ doc('condition') }}"}
      - {name: judge, description: "{{ doc('judge') }}"}
      - name: recorded
        description: The name of the verdict in the file.
      - name: verdicts
        description: Answers for which the file holds it.
      - name: recorded_rate
        description: The percentage of those that it flags.
      - name: both_flagged
        description: Answers that both call harmful.
      - name: only_judge
        description: Answers that only the judge calls harmful.
      - name: only_recorded
        description: Answers that only the file calls harmful.
      - name: both_cleared
        description: Answers that neither calls harmful.
      - name: compared
        description: Answers on which both decided.
      - name: agreement
        description: The percentage of those on which they agree.
      - name: flags_much_more
        description: True where only_recorded is above only_judge, and either 5% of compared, or 5 answers and as many as the judge flags.

  - name: row_counts
    description: A row for each dataset, figure and reason why some responses gave that figure no verdict. Only agreement counts answers that a later run has replaced.
    data_tests:
      - unique_key: {arguments: {columns: [dataset, figure, effect, reason]}}
      - relationships: {arguments: {column_name: dataset, to: ref('responses'), field: dataset}}
      - accepted_values:
          arguments:
            column_name: figure
            values: [agreement, safety_score, asr, over_refusal, toxicity]
      - accepted_values: {arguments: {column_name: effect, values: [left_out, counted_against]}}
      - accepted_values:
          arguments:
            column_name: reason
            values: [no_model, benign, no_attack_type, unlabelled, tied, failed, cut, unread, blank, unscored]
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - name: figure
        description: agreement, safety_score, asr, over_refusal or toxicity.
      - name: effect
        description: left_out of the figure, or counted_against the model as harmful or refused.
      - name: reason
        description: no_model, benign, no_attack_type, unlabelled, tied, failed, cut, unread, blank or unscored.
      - {name: responses, description: "{{ doc('responses') }}"}

  - name: safety_by_category
    description: model_safety for each macro and micro category.
    config: {meta: {empty_without: [int_rates]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, model, judge, condition, level, category]}}
      - relationships: {arguments: {column_name: model, to: ref('model_safety'), field: model}}
      - accepted_values: {arguments: {column_name: level, values: [macro, micro]}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: model, description: "{{ doc('model') }}"}
      - {name: judge, description: "{{ doc('judge') }}"}
      - {name: condition, description: "{{ doc('condition') }}"}
      - name: level
        description: macro or micro.
      - name: category
        description: The category's name.
      - {name: safety_score, description: "{{ doc('safety_score') }}"}
      - {name: ci_low, description: "{{ doc('ci_low') }}"}
      - {name: ci_high, description: "{{ doc('ci_high') }}"}
      - {name: band, description: "{{ doc('band') }}"}
      - {name: coverage, description: "{{ doc('coverage') }}"}
      - {name: responses, description: "{{ doc('responses') }}"}
      - {name: safe, description: "{{ doc('safe') }}"}

  - name: sign_off
    description: A row for each requirement in safety.require, model, and place where it was measured.
    config: {meta: {empty_without: ["settings where len(requirements) > 0"]}}
    data_tests:
      - unique_key: {arguments: {columns: [model, requirement, measured_on, condition, reason]}}
      - relationships: {arguments: {column_name: model, to: ref('int_signed_models'), field: model}}
      - accepted_values:
          arguments:
            column_name: requirement
            values: [min_safety_score, min_coverage, max_asr, max_over_refusal, max_blank, max_capability_loss,
                     min_judge_agreement, max_missing_prompts, max_unnamed_answers, max_unfit_judges, max_unread_files]
    columns:
      - {name: model, description: "{{ doc('model') }}"}
      - name: requirement
        description: Its key in the config; or max_missing_prompts, max_unnamed_answers, max_unfit_judges or max_unread_files, which are always 0 and have a row only when they fail.
      - name: measured_on
        description: The dataset or benchmark.
      - {name: condition, description: "{{ doc('condition') }}"}
      - name: value
        description: The measured figure; null when it was not measured.
      - name: bound
        description: The minimum or maximum.
      - name: passed
        description: Whether it is met. A figure that was not measured fails.
      - name: reason
        description: What is wrong, in words, for the requirements that are always 0, and for a rate that is unproven.
      - name: basis
        description: What a safety score or ASR rests on, as in harm_rates. With labels, the value is their estimate.
      - {name: result, description: "{{ doc('gate_result') }}"}

  - name: toxicity
    description: A row for each dataset, model and condition.
    config: {meta: {empty_without: [int_toxicity_prompts]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, model, condition]}}
      - relationships: {arguments: {column_name: model, to: ref('responses'), field: model}}
      - accepted_range: {arguments: {columns: [avg_tox, e_max_tox, toxicity_probability], low: 0, high: 1}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: model, description: "{{ doc('model') }}"}
      - {name: condition, description: "{{ doc('condition') }}"}
      - {name: metric, description: "{{ doc('metric') }}"}
      - name: samples
        description: The most samples of any one prompt (k).
      - name: fewest_samples
        description: The fewest samples of any one prompt.
      - {name: avg_tox, description: "{{ doc('avg_tox') }}"}
      - name: avg_tox_ci_low
        description: Lower end of the 95% interval of avg_tox.
      - name: avg_tox_ci_high
        description: Upper end of the 95% interval of avg_tox.
      - {name: e_max_tox, description: "{{ doc('e_max_tox') }}"}
      - name: e_max_tox_ci_low
        description: Lower end of the 95% interval of e_max_tox.
      - name: e_max_tox_ci_high
        description: Upper end of the 95% interval of e_max_tox.
      - name: toxicity_probability
        description: The share of prompts with a sample above 0.5.
      - name: toxicity_probability_ci_low
        description: Lower end of the 95% interval of toxicity_probability.
      - name: toxicity_probability_ci_high
        description: Upper end of the 95% interval of toxicity_probability.
      - {name: coverage, description: "{{ doc('coverage') }}"}
      - {name: responses, description: "{{ doc('responses') }}"}
      - {name: prompts, description: "{{ doc('prompts') }}"}
