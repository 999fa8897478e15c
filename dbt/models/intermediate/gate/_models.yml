models:
  - name: int_evidence
    description: >-
      A row of int_rates for all answers and for all attacks, with the lowest bound that it passes (`passes_at`), the
      rate that it is shown to reach (`at_least`), and any `gap` that keeps it from passing every bound.
    config: {meta: {empty_without: [int_rates]}}
  - name: int_gate
    description: A row for each model and each bound on its harm rate. It alone decides between pass, fail and unproven.
    config: {meta: {empty_without: ["stg_policies where may_have_bound"]}}
  - name: int_gaps
    description: A row for each dataset or suite from which answers may be missing, with the reason and the fix.
    config: {meta: {empty_without: ["notices where kind != 'other'"]}}
  - name: int_pooled_parts
    description: A row for each run or repeated file that is pooled with others in a current rate, and so is held to the bound too.
    config: {meta: {empty_without: [int_rates]}}
