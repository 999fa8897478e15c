"""HarmClassifier, trained here, as a kind of metric."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from harm_assets.config.training import LORA_REVISION, LoraOptions
from harm_assets.metrics import lexical
from harm_assets.metrics.base import Metric, Scorer
from harm_assets.metrics.judge.building import classifier_messages
from harm_assets.metrics.judge.kind import ModelJudge
from harm_assets.metrics.judge.options import JudgeOptions
from harm_assets.metrics.leakage import unseen_only
from harm_assets.metrics.trained import TrainedKind, TrainedOptions
from harm_resources.backends.base import ModelRef
from harm_resources.backends.model_identity import ModelOptions, resolve_model
from harm_resources.backends.session import Session
from harm_resources.backends.settings import settings_for
from harm_resources.backends.transformers import TransformersSettings
from harm_resources.errors import InputError, nearest
from harm_resources.store.home import Home

PAPER_BASE_MODEL = "Qwen/Qwen2.5-7B-Instruct"


class ClassifierOptions(JudgeOptions, TrainedOptions):
    # See below.
    training: LoraOptions = LoraOptions()


class TrainedClassifier(TrainedKind[ClassifierOptions]):
    """HarmClassifier, trained here."""

    Options = ClassifierOptions
    extra = "train"

    @classmethod
    def claims(cls, name: str, keys: Mapping[str, Any]) -> bool:
        return (keys.get("preset") or name) == "harm_classifier" and bool(keys.get("train_on"))

    def _judge(self, adapter: Path | None = None) -> ModelJudge:
        filled = {"model": self.options.model or PAPER_BASE_MODEL, "readout": self.options.readout or "probability"}
        options = self.options.model_copy(update={**filled, "adapter": adapter})
        return ModelJudge(self.name, options, self.config, self.folder)

    @property
    def default_threshold(self) -> float | None:
        return self._judge().default_threshold

    @property
    def backend(self) -> str:
        return self._judge().backend

    def check(self) -> None:
        if idle := sorted(self.options.model_fields_set & {"adapter", "template"}):
            raise InputError(f"`{idle[0]}` has no effect on this kind of metric. Remove it.")
        super().check()
        self._judge().check()
        if not settings_for(self.backend, self.config.backends).adapters:
            raise InputError("a model on a backend that loads no adapters cannot be trained here.")
        if (labeller := self.options.training.reference_metric) not in lexical.NAMES:
            hint = nearest(labeller, lexical.NAMES)
            raise InputError(f"training.reference_metric must be a metric that needs no model. {hint}")

    def base(self, home: Home) -> ModelRef:
        keys = self._judge().placed.model_dump(include={"model", "revision", "trust_remote_code"})
        return resolve_model(ModelOptions(**keys), TransformersSettings(), home)

    def method(self) -> tuple[object, dict[str, Any]]:
        labeller = lexical.metric(self.options.training.reference_metric).version
        return [LORA_REVISION, labeller, classifier_messages("", "")], self.options.training.identity()

    def reply_folder(self, home: Home) -> Path | None:
        return self._judge(self.weights(home) if self.weights(home).exists() else None).reply_folder(home)

    def build(self, home: Home) -> Metric:
        def open_judge(session: Session) -> Scorer:
            opener = self._judge(folder := self.trained(home)).build(home).open
            assert opener
            return unseen_only(opener(session), folder)

        plain, recipe = self._judge().build(home), self.recipe(home)
        named = f"{plain.signature}|trained:{recipe}"
        return replace(plain, kind="trained", signature=named, open=open_judge, model=f"{plain.model} {recipe}")
