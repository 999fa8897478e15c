select part_id, policy from {{ ref('stg_policies') }} where has_labels
