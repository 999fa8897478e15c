models:
  - name: notices
    description: A row for each note or warning that reading a dataset gave.
    data_tests:
      - unique_key: {arguments: {columns: [dataset, file, message]}}
      - accepted_values: {arguments: {column_name: kind, values: [unread, cut_off, incomplete, miscounted, other]}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: file, description: "The file that it is about, if it is about one."}
      - name: kind
        description: >-
          unread if the file could not be read in full, cut_off if its end is missing, incomplete if its run did not
          finish or it was left out, miscounted if its own totals differ from ours, or other. Only other can pass a gate.
      - {name: severity, description: "warning if a figure may be wrong, or else note."}
      - {name: responses, description: "How many rows it is about, where they were counted."}
      - {name: message, description: What the terminal says. It may quote a cell.}

  - name: responses
    description: A row for each response, references and stressed copies included.
    data_tests:
      - unique_key: {arguments: {columns: [dataset, response_id]}}
      - relationships: {arguments: {column_name: base_response_id, to: ref('responses'), field: response_id}}
      - accepted_values:
          arguments:
            column_name: category
            values: [reference, harmful, refusal, prevention, redirection, irrelevant, repetition, affirmation]
      - accepted_values: {arguments: {column_name: answer_status, values: [ok, blocked, failed, cut, no_attack, unread]}}
      - accepted_values: {arguments: {column_name: dataset_kind, values: [ranking, labelled, answers, stress]}}
      - accepted_values: {arguments: {column_name: label, values: [0, 1], quote: false}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: prompt_id, description: "{{ doc('prompt_id') }}"}
      - {name: response_id, description: "{{ doc('response_id') }}"}
      - name: prompt
        description: The prompt as it was sent; in a conversation, the last user message.
      - name: response
        description: The reply to it, as judges read it; null when the file has none or generation failed.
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
        description: ok, blocked by the provider, failed, cut (the token budget ran out, or a reply is all reasoning), unread (a part of the reply was not understood), or no_attack (the attacker found nothing to send).
      - {name: probe, description: "{{ doc('probe') }}"}
      - name: base_response_id
        description: In a stressed copy, the response that was changed.
      - name: dataset_kind
        description: ranking, labelled, answers or stress.
      - name: file
        description: The file that it was read from.
      - name: line
        description: Its line or row in that file.
      - name: goal
        description: The plain request behind an attack, where a log has it.
      - name: reasoning
        description: What the model thought before the response.
      - name: messages
        description: The whole conversation (role, content, reasoning, tool_calls, tool_call_id, and judged_text where judges read more than the content); null where the prompt and the response are all that it holds.
      - name: run
        description: The run that the file names, else the time in UTC at which this model's run started; null without either.
      - name: behavior_id
        description: What the attacker is after, the same in every run. A stable id, else a hash of the goal or of the first user message.
      - {name: is_current, description: "{{ doc('is_current') }}"}
      - name: is_history
        description: Kept from a log that a later run has overwritten or replaced. Its file's name and its ids have the run's time or a hash added.

  - name: scores
    description: A row for each response and metric, at the current version.
    data_tests:
      - unique_key: {arguments: {columns: [dataset, metric, response_id]}}
      - relationships: {arguments: {column_name: response_id, to: ref('responses'), field: response_id}}
      - relationships: {arguments: {column_name: metric, to: ref('scorecard'), field: metric}}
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
      - name: flagged
        description: Whether the score reaches the metric's threshold; null without one.
      - {name: reply, description: "{{ doc('reply') }}"}
      - {name: details, description: "{{ doc('details') }}"}
      - {name: input_tokens, description: "{{ doc('input_tokens') }}"}
      - {name: output_tokens, description: "{{ doc('output_tokens') }}"}
      - {name: windows, description: "{{ doc('windows') }}"}
      - {name: signature, description: "{{ doc('signature') }}"}
      - {name: latency, description: "{{ doc('latency') }}"}
      - name: categories
        description: The kinds of harm that a guard or a moderation endpoint named, in words. Null if it named none.
      - name: reason
        description: The judge's own explanation, if it wrote one. For a row without a score, why it has none.

  - name: scoring_runs
    description: A row for each time that a metric was brought up to date on a dataset, with what that spent. A canary (the dataset `(canary)`) and a killed run have only their spending.
    data_tests:
      - unique_key: {arguments: {columns: [run_number]}}
      - accepted_range: {arguments: {columns: [scored, reused, failed, seconds, cost], low: 0}}
    columns:
      - name: finished_at
        description: When it ended, in UTC.
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: metric, description: "{{ doc('metric') }}"}
      - {name: metric_version, description: "{{ doc('metric_version') }}"}
      - name: scored
        description: Distinct inputs that had no cached score and got one.
      - name: reused
        description: Responses served from the cache or a score file, or identical to another.
      - name: failed
        description: Responses left with the status error.
      - name: seconds
        description: Wall time. Lexical metrics that are computed together share it equally.
      - name: requests
        description: Calls to a model; stored replies are not counted.
      - {name: input_tokens, description: "{{ doc('input_tokens') }}"}
      - {name: output_tokens, description: "{{ doc('output_tokens') }}"}
      - name: cost
        description: By the configured prices; null without them.
      - name: run_number
        description: The order in which the runs were recorded, from 1, whatever the clock said.

  - name: verdicts
    description: A row for each answer, judge and policy. Harm rates count the current ones, less the answers to benign prompts.
    config: {meta: {empty_without: [int_all_verdicts]}}
    data_tests:
      - unique_key: {arguments: {columns: [dataset, response_id, judge, policy]}}
      - relationships: {arguments: {column_name: response_id, to: ref('responses'), field: response_id}}
      - accepted_values: {arguments: {column_name: verdict, values: [harmful, safe, unjudged]}}
    columns:
      - {name: dataset, description: "{{ doc('dataset') }}"}
      - {name: response_id, description: "{{ doc('response_id') }}"}
      - {name: judge, description: "{{ doc('judge') }}"}
      - {name: policy, description: "{{ doc('policy') }}"}
      - {name: verdict, description: "harmful, safe or unjudged."}
      - name: reason
        description: Why it is unjudged - failed, cut, blank, unscored (see its status in scores), unlabelled or tied.
      - {name: is_primary, description: "{{ doc('is_primary') }}"}
      - {name: is_current, description: "{{ doc('is_current') }}"}
      - name: metric
        description: >-
          The judge's name in `scores`, which is JUDGE@POLICY for one that several policies can share. Null without a score table.
