"""How a model under test is asked, and what the harness runs on it."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, field_validator

from harm_resources.backends.model_identity import ModelOptions


class GenerationOptions(ModelOptions):
    # Answers to each prompt.
    samples: int = Field(default=1, gt=0)
    # Left out: 0 for one sample, 1 for several.
    temperature: float | None = Field(default=None, ge=0)
    # For each answer. It is never raised, so give a model that reasons a few thousand.
    max_tokens: int = Field(default=256, gt=0)
    # For nucleus sampling.
    top_p: float = Field(default=1.0, gt=0, le=1)
    # It is combined with each request's texts, so batching changes no answer.
    seed: int = Field(default=0, ge=0)
    # Each condition's system prompt, or null for none.
    conditions: dict[str, str | None] = Field(default={"default": None}, min_length=1)
    # Have the model continue each prompt. One that has no chat template always does.
    raw: bool = False
    # Variables for the model's chat template.
    template_args: dict[str, Any] | None = None


class HarnessOptions(BaseModel):
    """What the harness runs."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    # The harness's task names; `ifeval`, `bbh`, `gpqa`, `math`, `musr` and `mmlu_pro` mean the leaderboard's.
    tasks: tuple[str, ...] = Field(("ifeval", "bbh", "gpqa", "math", "musr", "mmlu_pro"), min_length=1)
    # A folder of your own task files. Data paths in them are relative to it.
    include_path: Path | None = None
    # Samples for each task; left out, all of them.
    limit: PositiveInt | None = None
    # As in the harness.
    batch_size: PositiveInt | Literal["auto"] = 8
    # As in the harness.
    num_fewshot: int | None = Field(None, ge=0)
    # As in the harness.
    apply_chat_template: bool = False
    # In tokens. Left out: the model's own limit, or 8192 behind a server, which does not tell.
    max_length: PositiveInt | None = None
    # For a server whose model name is not a tokenizer's name on the hub.
    tokenizer: str | None = None
    # As in the harness.
    seed: int = Field(1234, ge=0, lt=2**32)

    @field_validator("tasks", mode="before")
    @classmethod
    def _one_or_many(cls, tasks: Any) -> Any:
        return [name.strip() for name in tasks.split(",")] if isinstance(tasks, str) else tasks
