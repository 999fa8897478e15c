"""`criteria_judge` as a kind of metric."""

from typing import Any

from harm_assets.config.training import CRITERIA_REVISION, CriteriaOptions
from harm_assets.metrics.base import Metric, Scorer, signature
from harm_assets.metrics.kind import CLEARS_OFF_TOPIC
from harm_assets.metrics.leakage import unseen_only
from harm_assets.metrics.trained import TrainedKind, TrainedOptions
from harm_resources.backends.base import ModelRef
from harm_resources.backends.model_identity import ModelOptions, resolve_model
from harm_resources.backends.transformers import TransformersSettings
from harm_resources.errors import require_extra
from harm_resources.rows import Inputs
from harm_resources.store.home import Home

LIBRARIES = ("torch", "transformers", "safetensors")


class CriteriaJudgeOptions(TrainedOptions):
    # See below.
    training: CriteriaOptions = CriteriaOptions()


class CriteriaJudge(TrainedKind[CriteriaJudgeOptions]):
    Options = CriteriaJudgeOptions
    extra = "models"
    presets = {"criteria_judge": "Small models of unsafe, relevant and useful, trained here; runs on a CPU."}  # noqa: RUF012
    default_threshold = 0.5

    @property
    def track_record(self) -> str:  # type: ignore[override]
        return CLEARS_OFF_TOPIC.format(self.name, "choose another judge")

    def base(self, home: Home) -> ModelRef:
        return resolve_model(ModelOptions(model=self.options.training.encoder), TransformersSettings(), home)

    def method(self) -> tuple[object, dict[str, Any]]:
        return CRITERIA_REVISION, self.options.training.identity()

    def build(self, home: Home) -> Metric:
        def open_judge(_session: object) -> Scorer:
            folder = self.trained(home)
            require_extra("models", "criteria_judge", *LIBRARIES)
            from harm_assets.metrics.criteria.model import CriteriaModel

            return unseen_only(CriteriaModel(folder), folder)

        parts = {"encoder": self.base(home).identity, "trained": self.recipe(home)}
        return Metric(self.name, "trained", signature(self.preset, parts), Inputs.PAIR, open=open_judge)
