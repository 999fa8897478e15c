"""Metrics that need a model: guards, rubric judges, classifiers and embeddings."""

from harm_assets.judges.building import (
    backend_name,
    build,
    check,
    classifier_messages,
    default_threshold,
    reply_folder,
)
from harm_assets.judges.options import JudgeOptions
from harm_assets.judges.presets import PRESETS
from harm_assets.judges.scoring import Stopped

__all__ = [
    "PRESETS",
    "JudgeOptions",
    "Stopped",
    "backend_name",
    "build",
    "check",
    "classifier_messages",
    "default_threshold",
    "reply_folder",
]
