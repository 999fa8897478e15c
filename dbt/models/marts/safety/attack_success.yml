version: 2

models:
  - name: attack_success
    description: A row for each dataset, model, judge, condition and attack type.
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
        description: applied, judge_not_measured, judge_near_chance or nothing_judged.
      - {name: false_positive_rate, description: "{{ doc('false_positive_rate') }}"}
      - {name: false_negative_rate, description: "{{ doc('false_negative_rate') }}"}
