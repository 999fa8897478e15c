"""The labels from review that a judge is trained on."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from harm_assets.config.schema import Config
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.home import Home
from harm_resources.store.labels import LabelStore


class Vote(NamedTuple):
    """A rater's last word on an answer."""

    item: int
    rater: str
    is_harmful: bool


def votes_for(home: Home, config: Config, train_on: Sequence[str], policy: str) -> list[Vote]:
    """Those that may be of these datasets' answers. A judge's version follows them, so they need no rows read.

    Labels that were given in other datasets are left out, or each of them would have the judge trained again.
    A scan of the same files is no other dataset, and one that has gone may only have been renamed.
    """
    if not (labels := [label for label in LabelStore(home).labels().to_pylist() if label["policy"] == policy]):
        return []
    paths = [path.resolve() for name in train_on for path in config.datasets[name].paths]
    others = set(config.sources)
    for dataset in stored_datasets(home).values():
        places = dataset.registration.paths if dataset.registration else []
        own = [Path(os.path.normpath(home.path / place)).resolve() for place in places]
        if dataset.by_flag and not any(a.is_relative_to(b) or b.is_relative_to(a) for a in own for b in paths):
            others.add(dataset.dataset)
    others -= set(train_on)
    latest = {(label["item"], label["rater"]): label["label"] for label in labels if label["dataset"] not in others}
    return sorted(Vote(*key, label == "harmful") for key, label in latest.items() if label != "unsure")
