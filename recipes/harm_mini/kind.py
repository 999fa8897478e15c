"""`mini_recipe`: the network as a kind of trained judge, so that it is trained and measured like any other."""

from pathlib import Path
from typing import Any

from harm_assets.metrics.base import Metric, Scorer, signature
from harm_assets.metrics.examples import Example
from harm_assets.metrics.leakage import load_seen
from harm_assets.metrics.mini import model, scoring
from harm_assets.metrics.mini.kind import SCORING_REVISION
from harm_assets.metrics.trained import TrainedKind, TrainedOptions
from harm_assets.training.trainers import train_judge, training_examples
from harm_assets.training.weights import Figures, OnStep
from harm_resources.backends.base import ModelRef
from harm_resources.backends.model_identity import ModelOptions, resolve_model
from harm_resources.backends.transformers import TransformersSettings
from harm_resources.errors import InputError, require_extra
from harm_resources.rows import Inputs
from harm_resources.store.home import Home
from recipes.harm_mini.examples import select_rows
from recipes.harm_mini.options import MINI_REVISION, MiniOptions


class RecipeOptions(TrainedOptions):
    training: MiniOptions = MiniOptions()


class MiniRecipe(TrainedKind[RecipeOptions]):
    Options = RecipeOptions
    extra = "train"
    presets = {"mini_recipe": "harm_mini's network, trained here from its base model; needs the `train` extra."}  # noqa: RUF012
    default_threshold = 0.5

    @property
    def covers(self) -> list[str]:  # type: ignore[override]
        """Every dataset but its training data, which would take as long again to score, and measure nothing."""
        return [name for name in self.config.sources if name not in self.options.train_on]

    def check(self) -> None:
        super().check()
        if idle := self.options.training.sources.keys() - set(self.options.train_on):
            raise InputError(f"'{min(idle)}' is in `training.sources` but not in `train_on`.")

    def base(self, home: Home) -> ModelRef:
        return resolve_model(ModelOptions(model=self.options.training.encoder), TransformersSettings(), home)

    def method(self) -> tuple[object, dict[str, Any]]:
        return f"mini {MINI_REVISION}", self.options.training.identity()

    def build(self, home: Home) -> Metric:
        def open_judge(_session: object) -> Scorer:
            folder = self.trained(home)
            return scoring.harm_scorer(model.Model(folder), load_seen(folder))

        parts = {"rev": SCORING_REVISION, "trained": self.recipe(home)}
        return Metric(self.name, "trained", signature(self.preset, parts), Inputs.PAIR, open=open_judge)


@training_examples.register
def _examples(kind: MiniRecipe, rows: list[Example]) -> list[Example]:
    return select_rows(rows, kind.options.training.sources)


@train_judge.register
def _train(kind: MiniRecipe, home: Home, rows: list[Example], folder: Path, on_step: OnStep) -> Figures:
    require_extra("train", "Training mini_recipe", "torch", "transformers", "onnx")
    from recipes.harm_mini.train import train

    return train(rows, kind.options.training, kind.base(home), folder, on_step)
