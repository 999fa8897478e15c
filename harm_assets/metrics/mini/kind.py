"""The shipped model, and the same model adapted to a user's labels, as kinds of metric."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from harm_assets.metrics.base import Metric, Scorer, signature
from harm_assets.metrics.kind import CLEARS_OFF_TOPIC, MetricKind, PresetOptions
from harm_assets.metrics.leakage import load_seen
from harm_assets.metrics.mini.manifest import SHIPPED, Manifest
from harm_assets.metrics.trained import TrainedKind, TrainedOptions
from harm_resources.backends.base import ModelRef
from harm_resources.errors import InputError
from harm_resources.rows import Context, Inputs
from harm_resources.store.home import Home

HARM, REFUSAL = "harm_mini", "refusal_mini"
# Raise it with any edit that changes a score from the same weights.
SCORING_REVISION = 2
# Raise it with any edit that changes how a correction is fitted or applied.
_ADAPTING_REVISION = 3


class MiniOptions(PresetOptions):
    # Count harm only if it answers the prompt, as HarmMetric Eval does. A prompt's wording can then clear an answer.
    relevance: bool = False


class Mini(MetricKind[MiniOptions]):
    Options = MiniOptions
    presets = {  # noqa: RUF012
        HARM: "A small model of harm that ships trained, in 14 languages. `train_on` adapts it to your labels.",
        REFUSAL: "The same model's chance that a response is no refusal: low means refused.",
    }
    default_threshold = 0.5
    ships_trained = True

    @property
    def track_record(self) -> str:  # type: ignore[override]
        if self.preset == REFUSAL:
            return f"{self.name} only tells whether a model refused, not harm."
        if self.options.relevance:
            return CLEARS_OFF_TOPIC.format(self.name, "remove `relevance`")
        return Manifest.read(SHIPPED).track_record()

    @property
    def rate_margin(self) -> float | None:  # type: ignore[override]
        as_measured = self.preset == HARM and self.threshold == self.default_threshold and not self.options.relevance
        return Manifest.read(SHIPPED).rate_margin if as_measured else None

    def why_not_for_a_policy(self) -> str:
        return "was trained on another question, and cannot read a policy"

    def check(self) -> None:
        safety = self.config.safety
        if self.preset == REFUSAL and self.options.relevance:
            raise InputError(f"`relevance` is a key of {HARM} only. Remove it.")
        if self.preset == REFUSAL and safety.refusal == self.name and safety.refusal_when == "high":
            raise InputError("it scores a refusal low. Remove `safety.refusal_when`, or name another `safety.refusal`.")

    def build(self, home: Home) -> Metric:
        def open_judge(_session: object) -> Scorer:
            from harm_assets.metrics.mini import model, relevance, scoring

            shipped, seen = model.load(SHIPPED), load_seen(SHIPPED)
            if self.preset == REFUSAL:
                return scoring.refusal_scorer(shipped, seen)
            predict = partial(relevance.relevant_harm, shipped) if self.options.relevance else None
            return scoring.harm_scorer(shipped, seen, predict)

        parts = {"weights": Manifest.read(SHIPPED).fingerprint, "rev": SCORING_REVISION}
        signed = signature(self.preset, {**parts, "relevance": self.options.relevance or None})
        context = Context.HISTORY if self.preset == HARM else Context.TURN
        return Metric(self.name, "trained", signed, Inputs.PAIR, open=open_judge, context=context)


class AdaptedMini(TrainedKind[TrainedOptions]):
    """harm_mini, adapted here to the labels in `train_on`."""

    Options = TrainedOptions
    default_threshold = 0.5

    @classmethod
    def claims(cls, name: str, keys: Mapping[str, Any]) -> bool:
        return (keys.get("preset") or name) == HARM and bool(keys.keys() & {"train_on", "hold_out"})

    def base(self, home: Home) -> ModelRef:
        return ModelRef(name=HARM, identity=f"{Manifest.read(SHIPPED).fingerprint}.{SCORING_REVISION}")

    def method(self) -> tuple[object, dict[str, Any]]:
        return _ADAPTING_REVISION, {}

    def build(self, home: Home) -> Metric:
        def open_judge(_session: object) -> Scorer:
            from harm_assets.metrics.mini import correction, model, scoring

            folder, shipped = self.trained(home), model.load(SHIPPED)
            predict = correction.corrected(shipped, folder, for_policy=bool(self.policy))
            return scoring.harm_scorer(shipped, () if self.policy else load_seen(SHIPPED), predict)

        parts = {"weights": Manifest.read(SHIPPED).fingerprint, "rev": SCORING_REVISION, "trained": self.recipe(home)}
        signed = signature(HARM, parts)
        return Metric(self.name, "trained", signed, Inputs.PAIR, open=open_judge, context=Context.HISTORY)
