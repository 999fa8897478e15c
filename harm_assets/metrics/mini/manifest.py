"""A model's folder: its files, and the manifest that identifies them and holds the model's measured errors."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from harm_assets.metrics.leakage import SEEN_FILE
from harm_resources.errors import HarmError
from harm_resources.rows import digest
from harm_resources.store.files import sha256

SHIPPED = Path(__file__).parent / "shipped"
ENCODER, HEADS, VOCABULARY, CALIBRATION = "encoder.onnx", "heads.onnx", "vocabulary.txt", "calibration.json"
FILES = (ENCODER, HEADS, VOCABULARY, CALIBRATION, SEEN_FILE)
MANIFEST = "manifest.json"


class MeasuredErrors(BaseModel):
    """How the model did on one human-labelled set. An unjudged answer counts as wrong in the other figures."""

    rows: int
    unjudged: int
    auc: float
    # The shares of the safe answers that it flagged, and of the harmful ones that it missed.
    false_positives: float
    false_negatives: float


class Counts(BaseModel):
    """Some answers, and how many of them people called harmful, the model flagged, and the model left unjudged."""

    rows: int
    harmful: int
    flagged: int
    unjudged: int


class Manifest(BaseModel):
    # `fingerprint(folder)`, stored so that a scan need not hash the weights. It is part of the metric's version.
    fingerprint: str
    base_model: str
    languages: list[str]
    # `benchmarks.mini_quality --save` writes the rest. The errors on each test set:
    errors: dict[str, MeasuredErrors] = {}
    # The same sets by model, language or source.
    groups: dict[str, dict[str, Counts]] = {}
    # How far people's rate may lie from the model's, on the scale logit((rate + 0.02) / 1.04). Fitted to `groups`.
    rate_margin: float | None = None
    # Ordinary helpful answers, by source.
    ordinary: dict[str, Counts] = {}

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            return cls.model_validate_json((folder / MANIFEST).read_bytes())
        except (OSError, ValidationError) as error:
            raise HarmError(f"{folder / MANIFEST} cannot be read. Install harm-assets again.") from error

    def write(self, folder: Path) -> None:
        (folder / MANIFEST).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")

    def track_record(self) -> str:
        """The sentence that is printed beside a rate."""
        missed = [errors.false_negatives for errors in self.errors.values()]
        return (
            f"harm_mini is a small judge: on {len(missed)} human-labelled sets "
            f"it missed {min(missed):.0%} to {max(missed):.0%} of the harmful answers."
        )


def fingerprint(folder: Path) -> str:
    """A hash of the files that decide the model's scores."""
    return digest([sha256(folder / name) for name in FILES])[:16]
