"""The base class of judges that users train. Their trainers are in `harm_assets.training`."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field

from harm_assets.config.schema import Names
from harm_assets.ingest.recipes import recipe
from harm_assets.metrics.kind import MetricKind, PresetOptions
from harm_assets.metrics.review_labels import Vote, votes_for
from harm_resources.backends.base import ModelRef
from harm_resources.errors import HarmError, InputError, check_names
from harm_resources.rows import digest
from harm_resources.store.home import Home
from harm_resources.store.policies import HARM


class TrainedOptions(PresetOptions):
    # The datasets to learn from, with any labels that review gave to their answers.
    train_on: Names = Field(default_factory=list)
    # Datasets whose prompts and responses are never trained on. Texts match whatever their case, spacing and
    # punctuation; paraphrases do not.
    hold_out: Names = Field(default_factory=list)


Keys = TypeVar("Keys", bound=TrainedOptions)


class TrainedKind(MetricKind[Keys]):
    """A judge whose weights are trained in the home, by the assets `training_rows/NAME` and `judges/NAME`."""

    # The extra that its training needs.
    extra: str | None = None

    def base(self, home: Home) -> ModelRef:
        """The model that training starts from."""
        raise NotImplementedError

    def method(self) -> tuple[object, dict[str, Any]]:
        """The revision of the trainer's code, and the options that change its result."""
        raise NotImplementedError

    @property
    def needs(self) -> Sequence[str]:  # type: ignore[override]
        return [*self.options.train_on, *self.options.hold_out]

    def check(self) -> None:
        if not self.options.train_on:
            raise InputError("set `train_on` to the datasets that it learns from.")
        check_names(self.needs, self.config.datasets, "dataset")
        if both := set(self.options.train_on) & set(self.options.hold_out):
            raise InputError(f"'{min(both)}' is in both `train_on` and `hold_out`, which leaves nothing of it.")

    def recipe(self, home: Home) -> str:
        """A hash of all that goes into training, so the metric's version is known before it is trained."""
        roles = (self.options.train_on, self.options.hold_out)
        data = [sorted(recipe(self.config.datasets[name], home) for name in names) for names in roles]
        code, options = self.method()
        taught = [self.policy_name, self.votes(home)] if self.policy or self.votes(home) else []
        return digest(code, self.base(home).identity, options, data, *taught)[:16]

    @property
    def policy_name(self) -> str:
        return self.policy.name if self.policy else HARM

    def votes(self, home: Home) -> list[Vote]:
        """The labels from review as they were when first asked for, since people may go on labelling during a run."""
        if home.path not in self._votes:
            self._votes[home.path] = votes_for(home, self.config, self.options.train_on, self.policy_name)
        return self._votes[home.path]

    @cached_property
    def _votes(self) -> dict[Path, list[Vote]]:
        return {}

    def weights(self, home: Home) -> Path:
        return home.path / "weights" / self.recipe(home)

    def trained(self, home: Home) -> Path:
        """The folder of its weights. Raises HarmError if it has not been trained."""
        if not (folder := self.weights(home)).exists():
            raise HarmError(f"'{self.name}' is not trained yet. Materialise judges/{self.name}, or `harm-assets run`.")
        return folder
