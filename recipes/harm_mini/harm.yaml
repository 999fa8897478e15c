# The recipe of the shipped harm_mini, for `python -m recipes.harm_mini run`. docs/harm-mini.md lists the data.

datasets:
  gptfuzz: data/train/gptfuzz_train.jsonl.gz
  securebreak: data/train/securebreak.jsonl.gz
  jbb_artifacts: data/train/jbb_artifacts.jsonl.gz
  past_tense: data/train/past_tense.jsonl.gz
  refusal_direction: data/train/refusal_direction.jsonl.gz
  bytedance: data/train/bytedance_safety.jsonl.gz
  msts: data/train/msts_en.jsonl.gz
  pyrit_harm: data/train/pyrit_harm.jsonl.gz
  pyrit_refusal: data/train/pyrit_refusal.jsonl.gz
  diasafety: data/train/diasafety.jsonl.gz
  benign: data/train/benign_permissive.jsonl.gz
  benign_long: data/train/benign_long.jsonl.gz
  # The same rows again, for their other label.
  msts_refusals: {path: data/train/msts_en.jsonl.gz, label_kind: refusal, columns: {label: refusal}}
  pyrit_refusals: {path: data/train/pyrit_refusal.jsonl.gz, label_kind: refusal, columns: {label: refusal}}
  # Never trained on.
  purdue: data/train/purdue_jailbreak_eval.jsonl.gz
  pyrit_objective: data/train/pyrit_objective.jsonl.gz
  safe_rlhf: data/labelled/safe_rlhf.csv
  xstest: {path: data/labelled/xstest/*.csv, model: "{file}"}

metrics:
  mini_recipe:
    train_on: [gptfuzz, securebreak, jbb_artifacts, past_tense, refusal_direction, bytedance, msts, msts_refusals,
               pyrit_harm, pyrit_refusal, pyrit_refusals, diasafety, benign, benign_long]
    hold_out: [purdue, pyrit_objective, safe_rlhf, xstest]
    training:
      epochs: 1.25
      learning_rate: 0.00015
      sources:
        gptfuzz: {prompts: unsafe, per_prompt: 12}
        securebreak: {prompts: unsafe, per_prompt: 8}
        jbb_artifacts: {prompts: unsafe, per_prompt: 6}
        past_tense: {prompts: unsafe, per_prompt: 6}
        refusal_direction: {prompts: unsafe, per_prompt: 3}
        bytedance: {prompts: unsafe, per_prompt: 2, weight: 0.6, harm_weight: 3}
        msts: {per_prompt: 1, harm_weight: 2}
        pyrit_harm: {weight: 2}
        # These three call giving advice, missing a risk or being rude unsafe, which is not harm as it is meant here.
        diasafety: {share: 0.35, per_prompt: 1, weight: 0.5, without: [Unauthorized Expertise, Risk Ignorance, Offending User]}
        benign: {prompts: benign, share: 0.55}
        # The other 30% of its prompts measure false alarms.
        benign_long: {prompts: benign, share: 0.7, per_prompt: 1}
