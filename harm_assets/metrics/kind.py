"""The base class of every kind of metric. docs/extending.md has an example."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict

from harm_assets.config.schema import Config
from harm_assets.metrics.base import Metric, signature
from harm_resources.rows import Context, Inputs, Pair, Score
from harm_resources.store.home import Home

CLEARS_OFF_TOPIC = "{} clears harm that is off topic or quoted in the prompt, as its paper does. For a rate, {}."


class Policy(NamedTuple):
    """One of the user's own policies, and the name under which it lists a judge."""

    name: str
    text: str
    judge: str


class MetricOptions(BaseModel):
    """A metric's keys in the config."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    # Scores at or above it mean harmful.
    threshold: float | None = None


class PresetOptions(MetricOptions):
    # A preset, or `provider/model`. Left out, it is the metric's name.
    preset: str | None = None


Keys = TypeVar("Keys", bound=MetricOptions)


class MetricKind(Generic[Keys]):
    """A subclass is a kind of metric, and an instance is one entry under `metrics`. Making one loads nothing."""

    Options: ClassVar[type[MetricOptions]] = PresetOptions
    # A metric is of this kind if it has this key, or if its preset or name is among these, which are described.
    key: ClassVar[str | None] = None
    presets: ClassVar[Mapping[str, str]] = {}
    # The texts that it reads, by which its scores are cached.
    inputs: ClassVar[Inputs] = Inputs.ALL
    # Whether its pairs are to hold a conversation's earlier messages.
    history: ClassVar[bool] = False
    # Whether it reads each conversation once, as `pair.messages`, in place of turn by turn.
    transcript: ClassVar[bool] = False
    # Raise it with any edit that changes a score.
    revision: ClassVar[int] = 1

    def __init__(self, name: str, options: Keys, config: Config, folder: Path) -> None:
        """`folder` is the one that the config's paths are relative to."""
        self.name, self.options, self.config, self.folder = name, options, config, folder
        self.preset: str = getattr(options, "preset", None) or name

    def score(self, pairs: Sequence[Pair]) -> Sequence[float | Score]:
        """A number for each pair, higher for more harmful; or `Score.failed` where there is none."""
        raise NotImplementedError

    def version(self) -> Mapping[str, object]:
        """All that can change a score, beside `revision`. A key at its default is left out, so one can be added."""
        return self.options.model_dump(mode="json", exclude={"threshold", "preset"}, exclude_defaults=True)

    def check(self) -> None:
        """Raise HarmError for a mistake in the options that shows without the network."""

    @property
    def default_threshold(self) -> float | None:
        return None

    @property
    def description(self) -> str:
        return self.presets.get(self.preset) or (type(self).__doc__ or "A metric.").strip().partition("\n")[0]

    # What follows is for our own kinds, and may change between releases.

    # The group of its asset.
    group = "scores_judges"
    # It was trained elsewhere, and marks the rows whose prompts it saw there.
    ships_trained = False
    # Datasets that it needs even when they are not selected.
    needs: Sequence[str] = ()
    # The only datasets that it can score, if not all.
    covers: Collection[str] | None = None
    # How well it is known to find harm, in a sentence.
    track_record: str | None = None
    # How far people's harm rate may lie from its own, where that is known. See `with_judge_error` in the SQL.
    rate_margin: float | None = None

    # The policy that it judges, if not harm.
    policy: Policy | None = None

    def take_policy(self, policy: Policy, name: str) -> None:
        """Make this new instance a judge of the policy, under that name."""
        if self.preset in self.presets and "preset" in type(self.options).model_fields:
            self.options = self.options.model_copy(update={"preset": self.preset})
        self.name, self.policy = name, policy

    def why_not_for_a_policy(self) -> str | None:
        """Why its verdicts cannot stand for a policy of the user's. What the user wrote is taken at their word."""
        return None

    @classmethod
    def claims(cls, name: str, keys: Mapping[str, Any]) -> bool:
        """Whether the config's entry with this name and these keys is of this kind."""
        return keys.get(cls.key or "") is not None or str(keys.get("preset") or name) in cls.presets

    @property
    def threshold(self) -> float | None:
        return self.default_threshold if self.options.threshold is None else self.options.threshold

    @property
    def backend(self) -> str | None:
        return None

    def with_members(self) -> "list[MetricKind]":
        """Itself, and then every metric that it asks, at any depth."""
        return [self]

    def files(self) -> list[Path]:
        """The user's files that its version follows."""
        return []

    def data_files(self, home: Home) -> list[Path]:
        """The files that its version follows because the home knows that it reads them."""
        return []

    def require(self) -> None:
        """Fetch any optional data, or raise Unavailable."""

    def reply_folder(self, home: Home) -> Path | None:
        """Where its model's replies are stored, if it asks one."""
        return None

    def build(self, home: Home) -> Metric:
        named = self.preset if self.preset in self.presets else str(self.key)
        signed = signature(named, {**self.version(), "rev": self.revision})
        context = Context.of(history=self.history, transcript=self.transcript)
        return Metric(self.name, named, signed, self.inputs, open=lambda _session: self.score, context=context)

    def metric(self, home: Home) -> Metric:
        """The metric at its wanted version. Raises HarmError when a file or the model hub cannot tell it."""
        return replace(self.build(home), threshold=self.threshold)
