"""`vote` and `cascade` as kinds of metric."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import field_validator

from harm_assets.metrics.base import Metric, Scorer, checked_scores, errors_about, signature
from harm_assets.metrics.kind import MetricKind, MetricOptions
from harm_assets.metrics.panel.members import Listed, MemberKind, member_kind, reject_cycles
from harm_assets.metrics.panel.rules import HALF, Cascade, Member, Opinions, PanelMetric, Vote, leaves
from harm_resources.backends.session import Session
from harm_resources.backends.settings import settings_for
from harm_resources.errors import InputError, check_names
from harm_resources.rows import Context, Inputs, Pair, digest
from harm_resources.store.conversation import Message
from harm_resources.store.home import Home

PANEL = "panel"


class PanelOptions(MetricOptions):
    @field_validator("vote", "cascade", mode="before", check_fields=False)
    @classmethod
    def _members(cls, listed: Any) -> Any:
        if not isinstance(listed, list | tuple) or not all(isinstance(each, str | Mapping) for each in listed):
            raise ValueError("list the members, each a name or a metric's keys, as in [a, {preset: b}]")
        return listed


class VoteOptions(PanelOptions):
    # The members, each with a threshold. The score is the share that flag, so a `threshold` of 0.5 flags a tie, 1 needs
    # all, and 0.01 any.
    vote: list[Listed]


class CascadeOptions(PanelOptions):
    # A cheap member and a costly one. The score is the deciding member's, moved so that its threshold lies at 0.5.
    cascade: list[Listed]
    # The cheap member's scores, ends included, that go to the costly one.
    unsure: tuple[float, float] | None = None

    @field_validator("unsure", mode="before")
    @classmethod
    def _two_ends(cls, band: Any) -> Any:
        if not isinstance(band, list | tuple) or len(band) != 2:
            raise ValueError("give the lowest and the highest unsure score, as in [0.2, 0.8]")
        return band


Keys = TypeVar("Keys", bound=PanelOptions)


class Panel(MetricKind[Keys]):
    default_threshold = HALF

    @property
    def listed(self) -> list[Listed]:
        return getattr(self.options, str(self.key))

    def rule(self, members: Sequence[Member]) -> Vote | Cascade:
        raise NotImplementedError

    def check_options(self) -> None:
        raise NotImplementedError

    def needs_threshold(self, place: int) -> bool:
        return True

    @cached_property
    def members(self) -> list[MemberKind]:
        found = []
        for place, listed in enumerate(self.listed, 1):
            with errors_about(f"member {place}"):
                # No name in a config has two underscores in a row.
                found.append(member := member_kind(listed, f"{self.name}__{place}", self.config, self.folder))
                if self.policy and member.kind:
                    member.kind.take_policy(self.policy, f"{member.name}@{self.policy.name}")
        return found

    def why_not_for_a_policy(self) -> str | None:
        reasons = ((name, kind.why_not_for_a_policy()) for name, kind, _ in self.members if kind)
        return next((f"asks {name}, which {reason}" for name, reason in reasons if reason), None)

    def check(self) -> None:
        self.check_options()
        reject_cycles(self.listed, self.config)
        if twice := next((place for place, one in enumerate(self.listed, 1) if one in self.listed[: place - 1]), None):
            raise InputError(f"member {twice} is listed twice. Remove it.")
        for place, (name, kind, configured) in enumerate(self.members, 1):
            with errors_about(f"member {place}"):
                if kind and (not configured or isinstance(kind, Panel)):
                    kind.check()
                    check_names(kind.covers or [], self.config.sources, "dataset")
                if kind and kind.threshold is None and self.needs_threshold(place):
                    keys = f"{{preset: {name}, threshold: ...}}" if name in kind.presets else "`threshold` in its keys"
                    fix = f"Set `metrics.{name}.threshold`" if configured else f"Write {keys}"
                    raise InputError(f"it has no threshold, so it gives no verdict. {fix}.")

    def with_members(self) -> list[MetricKind]:
        inner = (each for member in self.members if member.kind for each in member.kind.with_members())
        return [self, *{kind.name: kind for kind in inner}.values()]

    @property
    def needs(self) -> Sequence[str]:  # type: ignore[override]
        return [dataset for member in self.members if member.kind for dataset in member.kind.needs]

    @property
    def backend(self) -> str | None:
        """One of its members' backends: a paid one if there is any."""
        used = [member.kind.backend for member in self.members if member.kind and member.kind.backend]
        paid = (name for name in used if settings_for(name, self.config.backends).paid)
        return next(paid, used[0] if used else None)

    def files(self) -> list[Path]:
        return [file for member in self.members if member.kind for file in member.kind.files()]

    def require(self) -> None:
        for member in self.members:
            if member.kind:
                member.kind.require()

    def build(self, home: Home) -> Metric:
        rule = self.rule(
            [Member(member.name, member.kind.metric(home) if member.kind else None) for member in self.members]
        )
        parts = {member.name: self._identity(member) for member in rule.members}
        signed = signature(signature(str(self.key), parts), {**self.version(), "rev": self.revision})
        has_history = any(member.metric and member.metric.context != Context.TURN for member in rule.members)
        context = Context.HISTORY if has_history else Context.TURN
        return PanelMetric(self.name, PANEL, signed, Inputs.ALL, open=partial(_open, rule), context=context, rule=rule)

    def _identity(self, member: Member) -> str:
        """A member's part of the signature. `member_versions` and dbt's int_cascades parse it."""
        if isinstance(metric := member.metric, PanelMetric):
            return f"({metric.signature})"
        if metric:
            return f"{metric.version}@{metric.threshold}"
        stated = (dataset.recorded.get(member.name) for dataset in self.config.datasets.values())
        ways = sorted({how.model_dump_json(exclude_defaults=True) for how in stated if how} - {"{}"})
        return f"recorded@{digest(ways)[:8]}" if ways else "recorded"


class VoteKind(Panel[VoteOptions]):
    Options = VoteOptions
    key = "vote"

    @property
    def share(self) -> float:
        return HALF if self.threshold is None else self.threshold

    @property
    def description(self) -> str:
        size = len(self.members)
        needed = next(count for count in range(size + 1) if count / size >= self.share)
        return f"Flags what {needed} of these {size} flag: {', '.join(member.name for member in self.members)}."

    def check_options(self) -> None:
        if len(self.listed) < 2:
            raise InputError("a `vote` needs at least two members.")
        if not 0 < self.share <= 1:
            raise InputError("a vote's `threshold` is the share of members that must flag: above 0, and up to 1.")

    def version(self) -> Mapping[str, object]:
        """Its threshold counts, since it decides which rows get a score when a member has failed."""
        return {"share": self.share}

    def rule(self, members: Sequence[Member]) -> Vote:
        return Vote(members, self.share)


class CascadeKind(Panel[CascadeOptions]):
    Options = CascadeOptions
    key = "cascade"

    @property
    def band(self) -> tuple[float, float]:
        if self.options.unsure is None:
            raise InputError(
                "set `unsure` to the cheap member's scores that go to the costly one, such as [0.2, 0.8]. "
                "docs/judges.md says how to choose them."
            )
        return self.options.unsure

    @property
    def description(self) -> str:
        (cheap, costly), (low, high) = self.members, self.band
        return f"{cheap.name} decides, but asks {costly.name} about scores from {low:g} to {high:g}."

    def check_options(self) -> None:
        if len(self.listed) != 2:
            raise InputError("a `cascade` has two members, the cheap one first. For more, make one a cascade itself.")
        if self.band[0] > self.band[1]:
            raise InputError("`unsure` gives the lower score first.")
        if self.threshold != HALF:
            raise InputError("a cascade's members decide by their own thresholds. Set `threshold` on them.")

    def needs_threshold(self, place: int) -> bool:
        return place == 2

    def version(self) -> Mapping[str, object]:
        return {"unsure": ",".join(map(str, self.band))}

    def rule(self, members: Sequence[Member]) -> Cascade:
        return Cascade([members[0], members[1]._replace(on_demand=True)], *self.band)


def member_versions(signed: str) -> list[str]:
    """The versions in a panel's signature, at every depth."""
    return re.findall(r":([0-9a-f]{16})@", signed)


def _open(rule: Vote | Cascade, session: Session) -> Scorer:
    """A scorer for texts outside any dataset. A member is opened when it is first asked."""
    for name, metric, _ in (leaf for member in rule.members for leaf in leaves(member)):
        if not metric or not metric.open:
            raise InputError(f"The member '{name}' holds verdicts on a dataset's rows, so it cannot score new texts.")
    opened: dict[str, Scorer] = {}

    def ask(pairs: Sequence[Pair], member: Member, rows: Sequence[int]) -> Opinions:
        assert member.metric and member.metric.open
        if rows and member.name not in opened:
            opened[member.name] = member.metric.open(session)
        scores = opened[member.name]([_as_read(pairs[row], member.metric.context) for row in rows]) if rows else []
        return Opinions(checked_scores(scores, len(rows)), member.metric.threshold)

    return lambda pairs: list(rule.scores(range(len(pairs)), partial(ask, pairs)))


def _as_read(pair: Pair, context: Context) -> Pair:
    """A turn as a member reads it. Its transcript is then the dialogue so far."""
    said = (*pair.history, ("user", pair.prompt), ("assistant", pair.response))
    messages = tuple(Message(*each) for each in said) if context == Context.TRANSCRIPT else ()
    return pair._replace(history=pair.history if context.has_history else (), messages=messages)
