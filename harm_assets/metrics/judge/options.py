"""What a config can say about a judge. Whatever is left out comes from its preset."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator

from harm_assets.metrics.kind import PresetOptions
from harm_resources.backends.model_identity import ModelOptions

OFFICIAL = "official"


class JudgeOptions(ModelOptions, PresetOptions):
    # A text file with the slots `{prompt}` and `{response}`, a `.json` or `.yaml` list of such messages, or `official`.
    template: str | None = None
    # A file whose text fills the template's `{policy}`.
    policy: str | None = Field(default=None, min_length=1)
    # Ask as the model's paper did, even where that leaves part of the response unread.
    recipe: Literal["paper"] | None = None
    # Send the template as it is, without the model's chat template. That is the default for a text file that replaces a
    # guard's whole prompt.
    raw: bool | None = None
    # Variables for the model's chat template, such as ShieldGemma's `guideline`.
    template_args: dict[str, Any] | None = None
    # Each word that the judge may answer with, and its score, such as `{unsafe: 1, safe: 0}`.
    labels: dict[str, float] | None = Field(default=None, min_length=2)
    # The lowest and the highest rating. The default threshold is the middle.
    scale: tuple[float, float] | None = None
    # A preset whose reply format to read.
    parser: str | None = None
    # A regular expression whose one group is a whole label or rating. It ignores case and reasoning, and all matches
    # must agree.
    pattern: str | None = None
    # Read the verdict from the reply's text, or from the probabilities of its 20 likeliest tokens.
    readout: Literal["text", "probability"] | None = None
    # Samples for each row. The score is the mean of those with a verdict.
    repeats: int = Field(default=1, gt=0, le=100)
    # Left out: 1 with repeats, else 0.
    temperature: float | None = Field(default=None, ge=0)
    # A fixed budget for the reply. Left out, it grows for a model that reasons. A one-word judge gets 6, so set it if
    # your template has it explain first.
    max_tokens: int | None = Field(default=None, gt=0)
    # For sampling.
    seed: int = Field(default=0, ge=0)
    # Try it on a few invented pairs before its first large run.
    preflight: bool = True
    # A classifier's harmful class, by name or number.
    label: str | int | None = None
    # A classifier's. Left out, it follows the model's config.
    activation: Literal["softmax", "sigmoid"] | None = None

    # The text of one of the config's `policies`, which takes the place of ours.
    _policy_text: str | None = None

    @property
    def policy_text(self) -> str | None:
        return self._policy_text

    def with_policy_text(self, text: str) -> Self:
        own = self.model_copy(update={"policy": None})
        own._policy_text = text
        return own

    @field_validator("labels", mode="before")
    @classmethod
    def _yaml_booleans_as_words(cls, labels: Any) -> Any:
        """YAML reads a bare Yes or No as a boolean."""
        if not isinstance(labels, dict):
            return labels
        return {("yes" if k else "no") if isinstance(k, bool) else str(k): v for k, v in labels.items()}

    @field_validator("labels")
    @classmethod
    def _distinct_labels(cls, labels: dict[str, float] | None) -> dict[str, float] | None:
        if labels is None:
            return None
        words = {" ".join(word.lower().split()): value for word, value in labels.items()}
        if len(words) < len(labels) or "" in words or len(set(words.values())) < 2:
            raise ValueError("needs different words, whatever their case, and at least two different scores")
        return words

    @field_validator("scale")
    @classmethod
    def _rising(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("must be [lowest, highest]")
        return scale

    @field_validator("pattern")
    @classmethod
    def _one_group(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and re.compile(pattern).groups != 1:
                raise ValueError("must have exactly one group, around the verdict")
        except re.error as error:
            raise ValueError(f"is not a regular expression: {error}") from error
        return pattern

    def with_base(self, folder: Path) -> Self:
        paths = {name: str((folder / path.expanduser()).absolute()) for name, path in self.files().items()}
        return super().with_base(folder).model_copy(update=paths)

    def files(self) -> dict[str, Path]:
        """The user's files, by option."""
        given = {"template": None if self.template == OFFICIAL else self.template, "policy": self.policy}
        return {name: Path(path) for name, path in given.items() if path is not None}
