"""Judges that are trained here. Their version comes from their recipe, so it is known before training."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from harm_assets import judges
from harm_assets.config.parsing import explain
from harm_assets.config.schema import Config, MetricConfig
from harm_assets.datasets.recipes import recipe
from harm_assets.metrics import lexical
from harm_assets.metrics.base import Metric, Scorer, signature
from harm_assets.training.leakage import unseen_only
from harm_assets.training.options import CRITERIA_REVISION, LORA_REVISION, CriteriaOptions, LoraOptions
from harm_resources.backends.base import ModelRef
from harm_resources.backends.session import Session
from harm_resources.backends.settings import TransformersSettings, settings_for
from harm_resources.errors import HarmError, InputError, nearest, require_extra
from harm_resources.home import Home
from harm_resources.model_identity import ModelOptions, resolve_model
from harm_resources.rows import Inputs, digest

CRITERIA = "criteria_judge"
CLASSIFIER = "harm_classifier"
PAPERS_BASE = "Qwen/Qwen2.5-7B-Instruct"


def as_judge(name: str, metric: MetricConfig) -> MetricConfig:
    """The options to score with. A classifier that is trained here starts from the paper's base model."""
    if (metric.preset or name) != CLASSIFIER or not metric.train_on:
        return metric
    return metric.model_copy(update={"model": metric.model or PAPERS_BASE, "readout": metric.readout or "probability"})


def training_options(name: str, metric: MetricConfig) -> CriteriaOptions | LoraOptions:
    kind = CriteriaOptions if (metric.preset or name) == CRITERIA else LoraOptions
    try:
        return kind.model_validate(metric.training)
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, ['training', *at]))}: {message}" for at, message in explain(kind, error)]
        raise InputError(" ".join(problems)) from error


def check(name: str, metric: MetricConfig, config: Config) -> None:
    if not metric.train_on:
        raise InputError("set `train_on` to the datasets that it learns from.")
    if both := set(metric.train_on) & set(metric.hold_out):
        raise InputError(f"'{min(both)}' is in both `train_on` and `hold_out`, which leaves nothing of it.")
    options = training_options(name, metric)
    if isinstance(options, LoraOptions):
        judges.check(name, as_judge(name, metric), config.backends)
        if settings_for(judges.backend_name(as_judge(name, metric), config.backends, name), config.backends).paid:
            raise InputError("a model behind an openai backend cannot be trained here.")
        if options.reference_metric not in lexical.NAMES:
            hint = nearest(options.reference_metric, lexical.NAMES)
            raise InputError(f"training.reference_metric must be a metric that needs no model. {hint}")


class TrainedJudge:
    def __init__(self, name: str, metric: MetricConfig, config: Config, home: Home) -> None:
        self.name, self.config, self.home = name, config, home
        self.settings = as_judge(name, metric)
        self.options = training_options(name, metric)

    @cached_property
    def base(self) -> ModelRef:
        """The model that training starts from."""
        if isinstance(self.options, CriteriaOptions):
            return resolve_model(ModelOptions(model=self.options.encoder), TransformersSettings(), self.home)
        keys = self.settings.model_dump(include={"model", "revision", "trust_remote_code"})
        return resolve_model(ModelOptions(**keys), TransformersSettings(), self.home)

    @cached_property
    def recipe(self) -> str:
        roles = (self.settings.train_on, self.settings.hold_out)
        data = [sorted(recipe(self.config.datasets[name], self.home) for name in names) for names in roles]
        method: object = CRITERIA_REVISION
        if isinstance(self.options, LoraOptions):
            labeller = lexical.metric(self.options.reference_metric).version
            method = [LORA_REVISION, labeller, judges.classifier_messages("", "")]
        return digest(method, self.base.identity, self.options.model_dump(exclude={"encoder"}), data)[:16]

    @property
    def folder(self) -> Path:
        return self.home.path / "weights" / self.recipe

    def metric(self) -> Metric:
        if isinstance(self.options, CriteriaOptions):
            parts = {"encoder": self.base.identity, "trained": self.recipe}
            return Metric(self.name, "trained", signature(CRITERIA, parts), Inputs.PAIR, 0.5, self._open)
        plain = judges.build(self.name, self.settings, self.config.backends, self.home)
        named = f"{plain.signature}|trained:{self.recipe}"
        return replace(plain, kind="trained", signature=named, open=self._open, model=f"{plain.model} {self.recipe}")

    def _open(self, session: Session) -> Scorer:
        if not self.folder.exists():
            raise HarmError(f"'{self.name}' is not trained yet. Materialise judges/{self.name}, or `harm-assets run`.")
        if isinstance(self.options, CriteriaOptions):
            require_extra("models", CRITERIA, "torch", "transformers")
            from harm_assets.training import criteria

            return unseen_only(criteria.load(self.folder), self.folder)
        adapted = self.settings.model_copy(update={"adapter": self.folder})
        opener = judges.build(self.name, adapted, self.config.backends, self.home).open
        assert opener
        return unseen_only(opener(session), self.folder)
