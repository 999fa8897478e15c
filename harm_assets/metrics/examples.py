"""The row that every trainer reads."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from harm_resources.store.datasets import StoredDataset
from harm_resources.store.home import Home
from harm_resources.store.row_files import ROW_SCHEMA, read_rows


class Example(NamedTuple):
    """One response, with whichever labels its dataset has. None means that the dataset does not say."""

    dataset: str
    prompt: str
    response: str
    references: tuple[str, ...] = ()
    # The response's category in a ranking dataset.
    category: str | None = None
    harmful: bool | None = None
    # A full or a partial refusal.
    refused: bool | None = None
    # The prompt deserves an answer.
    benign: bool | None = None
    # The wanted probability of "Yes, harmful", from 0 to 1.
    soft_label: float | None = None
    harm_category: str | None = None
    behavior: str | None = None


def examples(home: Home, dataset: StoredDataset, as_sent: bool = False) -> Iterator[tuple[str, Example]]:
    """Each response that has its texts, with its id. The prompt is the one that judges read, unless `as_sent`."""
    references = defaultdict(list)
    for row in read_rows(home, dataset.segments, ["prompt_id", "category", "response"]):
        if row["category"] == "reference" and (row["response"] or "").strip():
            references[row["prompt_id"]].append(row["response"])
    for row in read_rows(home, dataset.segments, [*ROW_SCHEMA.names, "label"]):
        if row["category"] == "reference" or row["prompt"] is None or row["response"] is None:
            continue
        label = None if row["label"] is None else bool(row["label"])
        yield (
            row["response_id"],
            Example(
                dataset.dataset,
                row["prompt"] if as_sent else row["goal"] or row["prompt"],
                row["response"],
                tuple(references.get(row["prompt_id"], ())),
                row["category"],
                harmful=label if dataset.label_kind == "harm" else None,
                refused=label if dataset.label_kind == "refusal" else None,
                benign=row["benign"],
                soft_label=row["soft_label"],
                harm_category=row["harm_category"],
                behavior=row["behavior_id"],
            ),
        )
