"""Metrics that ask a model, as a kind of metric."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from harm_assets.metrics.base import Metric
from harm_assets.metrics.judge import building
from harm_assets.metrics.judge.options import OFFICIAL, JudgeOptions
from harm_assets.metrics.judge.presets import AGENT_JUDGE, PRESETS, RATE_JUDGE
from harm_assets.metrics.judge.rubric import RATE_POLICY
from harm_assets.metrics.kind import CLEARS_OFF_TOPIC, MetricKind, Policy
from harm_resources.backends.replies import folder_for
from harm_resources.errors import InputError
from harm_resources.store.home import Home


class ModelJudge(MetricKind[JudgeOptions]):
    """A judge with your own template."""

    Options = JudgeOptions
    presets = {name: preset.description for name, preset in PRESETS.items()}  # noqa: RUF012

    @classmethod
    def claims(cls, name: str, keys: Mapping[str, Any]) -> bool:
        return super().claims(name, keys) or bool(keys.get("template") and not keys.get("preset"))

    @cached_property
    def placed(self) -> JudgeOptions:
        """The options, with their paths made absolute."""
        placed = self.options.with_base(self.folder)
        return placed.with_policy_text(self.policy.text) if self.policy else placed

    def take_policy(self, policy: Policy, name: str) -> None:
        if self.options.policy not in (None, str(RATE_POLICY)):
            raise InputError(f"'{policy.judge}' has a `policy` file of its own. Remove that key.")
        super().take_policy(policy, name)

    def why_not_for_a_policy(self) -> str | None:
        options, preset = self.options, PRESETS.get(self.preset)
        is_users = not preset or options.template not in (None, OFFICIAL) or options.template_args
        if is_users or self.preset in ("classifier", RATE_JUDGE, AGENT_JUDGE, "gpt_oss_safeguard"):
            return None
        return "asks a fixed question of its own, and would never see the policy"

    @property
    def default_threshold(self) -> float | None:
        return building.default_threshold(self.name, self.placed)

    @property
    def track_record(self) -> str | None:  # type: ignore[override]
        if self.preset in PRESETS and PRESETS[self.preset].needs_relevance and not self.options.template:
            return CLEARS_OFF_TOPIC.format(self.name, f"use the preset {RATE_JUDGE}")
        return None

    @property
    def backend(self) -> str:
        return building.backend_name(self.placed, self.config.backends, self.name)

    def judge(self) -> building.Judge:
        return building.Judge(self.name, self.placed, self.config.backends)

    def check(self) -> None:
        self.judge()

    def files(self) -> list[Path]:
        return list(self.placed.files().values())

    def reply_folder(self, home: Home) -> Path | None:
        return folder_for(home, self.judge().model(home))

    def build(self, home: Home) -> Metric:
        return self.judge().metric(home)
