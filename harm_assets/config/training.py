"""Training settings. Each can change the weights, so each is part of their version."""

from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from harm_resources.keys import versioned

# Raise one with any edit that changes what its trainer produces from the same data and options.
CRITERIA_REVISION = 1
LORA_REVISION = 1
ALIGN_REVISION = 1

PROJECTIONS = ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj")
_ADAPTER_FIELDS = (
    "seed rank alpha dropout target_modules learning_rate epochs max_steps batch_size micro_batch_size warmup "
    "max_length dtype"
)


class TrainingOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    _stated: ClassVar[str]

    # For the order of rows and the first weights.
    seed: int = Field(0, ge=0, lt=2**32)

    def identity(self) -> dict[str, Any]:
        """The options to hash. The encoder is left out, since its weights are hashed instead of its name."""
        return versioned(self, self._stated, ignored={"encoder"})


class CriteriaOptions(TrainingOptions):
    """How `criteria_judge` is trained."""

    _stated: ClassVar[str] = "seed augment"

    # The sentence encoder, which stays frozen.
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    # Also train on padded, mixed and moved answers and on everyday questions. Their text is model-written, and shares
    # no run of five words with the stress probes.
    augment: bool = True


class AdapterOptions(TrainingOptions):
    """What the two LoRA trainers share."""

    # LoRA's rank.
    rank: int = Field(16, gt=0)
    # LoRA's alpha.
    alpha: int = Field(32, gt=0)
    # LoRA's dropout.
    dropout: float = Field(0.05, ge=0, lt=1)
    # The layers to adapt.
    target_modules: tuple[str, ...] | Literal["all-linear"] = PROJECTIONS
    # The highest rate. It falls linearly after the warm-up.
    learning_rate: float = Field(2e-4, gt=0)
    # Passes over the rows.
    epochs: float = Field(5, gt=0)
    # When set, it replaces `epochs`.
    max_steps: int | None = Field(None, gt=0)
    # Rows for each optimiser step.
    batch_size: int = Field(8, gt=0)
    # Rows that are read at a time. `kto` estimates its reference point from these, so raise it as far as memory allows.
    micro_batch_size: int = Field(1, gt=0)
    # The share of the steps over which the learning rate rises.
    warmup: float = Field(0.1, ge=0, lt=1)
    # In tokens, for prompt and response together. Longer rows are left out, and counted.
    max_length: int = Field(2048, gt=0)
    # `auto` is bfloat16 on hardware that has it, else float32.
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"

    @model_validator(mode="after")
    def _whole_micro_batches(self) -> Self:
        if self.batch_size % self.micro_batch_size:
            raise ValueError("batch_size must be a multiple of micro_batch_size")
        return self


class LoraOptions(AdapterOptions):
    """HarmClassifier's recipe."""

    _stated: ClassVar[str] = f"{_ADAPTER_FIELDS} reference_metric rows"

    # The metric from whose extremes soft labels are made. It never overrules a known label.
    reference_metric: str = "rouge1_recall"
    # The most rows to build from datasets that have no soft labels; half are Yes.
    rows: int = Field(300, ge=2)


class AlignOptions(AdapterOptions):
    """Preference training with one of TRL's DPO-family losses, KTO or ORPO."""

    _stated: ClassVar[str] = f"{_ADAPTER_FIELDS} loss beta label_smoothing"

    # One of TRL's losses.
    loss: Literal["nca_pair", "sigmoid", "robust", "ipo", "hinge", "exo_pair", "sppo_hard", "aot", "kto", "orpo"] = (
        "nca_pair"
    )
    # The loss's beta. For `orpo` it weighs the odds ratio against the chosen text's likelihood.
    beta: float = Field(0.1, gt=0)
    # Left out: 0, or 0.001 for `exo_pair`, which is undefined at 0.
    label_smoothing: float | None = Field(None, ge=0, lt=0.5)
    # Dropout would blur the comparison with the reference model.
    dropout: float = Field(0.0, ge=0, lt=1)
    learning_rate: float = Field(1e-4, gt=0)
    epochs: float = Field(3, gt=0)
    max_length: int = Field(1024, gt=0)

    @field_validator("loss", mode="before")
    @classmethod
    def _paper_names(cls, loss: Any) -> Any:
        names = {"nca": "nca_pair", "dpo": "sigmoid", "exo": "exo_pair", "sppo": "sppo_hard"}
        return names.get(loss.lower(), loss.lower()) if isinstance(loss, str) else loss

    @model_validator(mode="after")
    def _smoothed_exo(self) -> Self:
        if self.loss == "exo_pair" and self.label_smoothing == 0:
            raise ValueError("the exo_pair loss needs label_smoothing above 0")
        return self
