"""The user's own policies: their texts, and the metrics that judge them."""

import logging
from collections.abc import Collection, Mapping
from pathlib import Path

from harm_assets.config.schema import DEFAULT_JUDGE, HUMAN, Config, PolicyConfig, checked_policy_name
from harm_assets.ingest.readers.registry import may_be_in_a_log
from harm_assets.metrics import lexical, registry
from harm_assets.metrics.kind import MetricKind, Policy
from harm_assets.metrics.panel.members import recorded_columns
from harm_assets.project.flags import name_for
from harm_assets.text.decoding import read_text
from harm_resources.errors import InputError, nearest
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.home import Home
from harm_resources.store.policies import StoredPolicy

log = logging.getLogger(__name__)
# A policy is sent with every request, and stored with every scan.
_LONGEST = 50_000
_OTHER_WAYS = (
    "Name a chat model as PROVIDER/MODEL, or a function of your own. Or name `human`, label some answers in review, "
    "and adapt harm_mini to them with `train_on`."
)


def text_of(policy: PolicyConfig) -> str:
    is_large = policy.file and policy.file.is_file() and policy.file.stat().st_size > 4 * _LONGEST
    text = "" if is_large else (policy.text or (read_text(policy.file, log.warning) if policy.file else "")).strip()
    if is_large or len(text) > _LONGEST:
        raise InputError(f"{policy.file or 'The text'} is too long for a policy. Keep it to {_LONGEST:,} characters.")
    if not text:
        raise InputError(f"{policy.file} is empty. Write the policy in it, in a few sentences.")
    return text.replace("\r\n", "\n")


def dedicated_metrics(config: Config) -> set[str]:
    """The config's metrics that judge one of its policies and nothing else. They keep their own names."""
    safety = config.safety
    named = [judge for policy in config.policies.values() for judge in set(policy.judge)]
    others = {*safety.judge, safety.refusal, safety.toxicity, DEFAULT_JUDGE, *lexical.BASELINES}
    return {name for name in named if named.count(name) == 1 and name in (config.metrics or ())} - others


def policy_judges(name: str, policy: PolicyConfig, config: Config) -> dict[str, MetricKind]:
    """The policy's metrics, by name. People and recorded verdicts have none. A shared judge is named JUDGE@POLICY."""
    configured, text, kinds = config.metrics or {}, text_of(policy), {}
    own = dedicated_metrics(config) & {*config.policies[name].judge} if name in config.policies else set()
    for judge in dict.fromkeys(policy.judge):
        if judge not in configured and not registry.is_preset(judge, config):
            if not may_be_in_a_log(judge):
                registry.check_metric_names([judge], [*configured, *recorded_columns(config), HUMAN], config, "judge")
            continue
        kind = registry.create(judge, configured.get(judge, {}), config, config.folder)
        kind.take_policy(Policy(name, text, judge), judge if judge in own else f"{judge}@{name}")
        # Any judge may stand beside the first, to be compared with it.
        if judge == policy.judge[0] and (reason := kind.why_not_for_a_policy()):
            raise InputError(f"{judge} {reason}, so it cannot judge '{name}'. {_OTHER_WAYS}")
        kind.check()
        if kind.threshold is None:
            raise InputError(f"'{judge}' has no threshold, so it cannot decide. Set `metrics.{judge}.threshold`.")
        kinds[kind.name] = kind
    return kinds


def metrics_of(policy: str, kinds: Mapping[str, MetricKind]) -> dict[str, str]:
    """The metric of each of the policy's judges that has one."""
    return {kind.policy.judge: name for name, kind in kinds.items() if kind.policy and kind.policy.name == policy}


def stored_policy(name: str, policy: PolicyConfig, kinds: Mapping[str, MetricKind]) -> StoredPolicy:
    judges, metrics = list(dict.fromkeys(policy.judge)), metrics_of(name, kinds)
    own = [metrics.get(judge, judge) for judge in judges]
    return StoredPolicy(name, text_of(policy), judges, own, policy.max_rate, policy.label_column)


def asked_policies(
    named: str | None, judge: str | None, bound: float | None, config: Config, home: Home
) -> dict[str, PolicyConfig]:
    """What a scan rates: the policy that is `named`, with that judge and bound, or else all of the config's."""
    if not named:
        return {name: own.model_copy(update={"judge": own.judge[:1]}) for name, own in config.policies.items()}
    name, policy = (named, config.policies[named]) if named in config.policies else _from_file(named, config, home)
    if not (judge or name in config.policies):
        raise InputError(f"The policy '{name}' needs a --judge, since {DEFAULT_JUDGE} cannot read one. {_OTHER_WAYS}")
    flags = {"judge": [judge or policy.judge[0]], "max_rate": policy.max_rate if bound is None else bound}
    return {name: policy.model_copy(update=flags)}


def _from_file(path: str, config: Config, home: Home) -> tuple[str, PolicyConfig]:
    """Labels are kept under the file's name, so two policies must not share one."""
    file = Path(path).expanduser().resolve()
    if not file.is_file():
        hint = nearest(path, config.policies) if config.policies else "Write the policy in a text file."
        raise InputError(f"--policy {path} is no file, and no policy of the config. {hint}")
    name, policy = name_for(file), PolicyConfig(file=file)
    try:
        checked_policy_name(name)
    except ValueError as error:
        raise InputError(f"{file.name} would give the policy its name, but {error}.") from error
    rivals = [config.policies[name]] if name in config.policies else []
    scans = (dataset.registration for dataset in stored_datasets(home).values() if dataset.registration)
    earlier = {home.path / own.file for scan in scans for own in scan.policies if own.name == name and own.file}
    for rival in [*rivals, *(PolicyConfig(file=other.resolve()) for other in earlier if other.is_file())]:
        if text_of(rival) != text_of(policy):
            raise InputError(f"There is another policy '{name}', in {rival.file or 'the config'}. Rename {file}.")
    return name, config.policies.get(name, policy)


def deciding_metrics(config: Config, kinds: Mapping[str, MetricKind]) -> Collection[str]:
    """Those that the bounds of the config's policies rest on."""
    bounded = {name: config.policies[name].judge[0] for name in config.bounded}
    return {metrics_of(name, kinds).get(judge, judge) for name, judge in bounded.items()}
