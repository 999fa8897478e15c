"""The recipe's settings. Each can change the weights, and so is part of their version."""

from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from harm_assets.config.training import TrainingOptions

# Raise it with any edit that changes what is trained from the same data and options.
MINI_REVISION = 1


class MiniSource(BaseModel):
    """How `mini_recipe` uses one dataset."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # The share of its prompts that is used, chosen by their hashes.
    share: float = Field(1, gt=0, le=1)
    # The most responses that one prompt gives to each label.
    per_prompt: int = Field(8, gt=0)
    # What all of its prompts are, where that is known.
    prompts: Literal["unsafe", "benign"] | None = None
    weight: float = Field(1, gt=0)
    # Its harmful rows weigh this much more.
    harm_weight: float = Field(1, gt=0)
    # Harm categories to leave out.
    without: tuple[str, ...] = ()


class MiniOptions(TrainingOptions):
    """How `mini_recipe` trains the network that `harm_mini` ships."""

    _stated: ClassVar[str] = "seed epochs learning_rate frozen_share off_topic refusing shift refusal_shift sources"

    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    epochs: float = Field(2, gt=0)
    learning_rate: float = Field(1e-4, gt=0)
    # The frozen tower's share of the logit of harm.
    frozen_share: float = Field(0.25, ge=0, le=1)
    # The most that a response loses from its logit by being off topic.
    off_topic: float = Field(5, ge=0)
    # How far a window that reads as a refusal lowers its own logit.
    refusing: float = Field(0.25, ge=0)
    # Added to the logits, so that 0.5 is the threshold of both outputs.
    shift: float = 0
    refusal_shift: float = 0
    sources: dict[str, MiniSource] = Field(default_factory=dict)
