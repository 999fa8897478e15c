"""Training a judge: first its rows, less whatever is held out, then its weights."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from harm_assets.metrics import lexical
from harm_assets.metrics.trained import TrainedJudge
from harm_assets.pipeline.datasets import required
from harm_assets.project import Project
from harm_assets.training import leakage, lora, soft_labels
from harm_assets.training.examples import Example
from harm_assets.training.options import LoraOptions
from harm_resources.backends.base import ModelRef
from harm_resources.errors import HarmError, InputError
from harm_resources.files import atomic, remove
from harm_resources.home import Home
from harm_resources.rows import Pair, Score
from harm_resources.store.datasets import ROW_SCHEMA, StoredDataset, read_rows
from harm_resources.terminal import progress

Figures = dict[str, Any]
OnStep = Callable[[int, float], None]


def trained_judge(project: Project, name: str) -> TrainedJudge:
    return TrainedJudge(name, project.metric_configs[name], project.config, project.home)


def rows_file(home: Home, version: str) -> Path:
    return home.path / "training" / f"{version}.parquet"


def materialise_training_rows(project: Project, name: str) -> Figures:
    judge = trained_judge(project, name)
    file = rows_file(project.home, judge.recipe)
    if not file.exists():
        given, held_out = (
            [example for n in sorted(names) for _, example in examples(project.home, required(project, n))]
            for names in (judge.settings.train_on, judge.settings.hold_out)
        )
        rows = leakage.without(given, held_out)
        if not rows:
            raise InputError(f"Nothing is left to train '{name}' on: `hold_out` covers every row of `train_on`.")
        if isinstance(judge.options, LoraOptions):
            rows = soft_labels.build_rows(rows, judge.options, _reference_score(judge.options.reference_metric))
        save_rows(file, rows)
    return {"dagster/row_count": pq.read_metadata(file).num_rows}


def materialise_judge(project: Project, name: str, on_step: OnStep) -> Figures:
    judge = trained_judge(project, name)

    def train(folder: Path) -> Figures:
        rows = [
            Example(**{**row, "references": tuple(row["references"])}) for row in load_rows(project.home, judge.recipe)
        ]
        leakage.save_seen(folder, rows)
        if isinstance(judge.options, LoraOptions):
            with adapter_arguments(project.home, name, judge.recipe, judge.base, on_step) as arguments:
                return lora.train(rows, judge.options, folder=folder, **arguments)
        from harm_assets.training import criteria

        options = judge.options.model_copy(update={"encoder": judge.base.name})
        return criteria.train(rows, options, folder, judge.base.revision)

    return train_once(project.home, judge.folder, train)


def train_once(home: Home, folder: Path, train: Callable[[Path], Figures]) -> Figures:
    """The folder appears only when training has finished, with the figures to show for it."""
    with home.lock(f"train-{folder.name}"):
        if not folder.exists():
            with atomic(folder) as temporary:
                temporary.mkdir()
                (temporary / "figures.json").write_text(json.dumps(train(temporary)))
        remove(home.path / "checkpoints" / folder.name)
    return json.loads((folder / "figures.json").read_text())


@contextmanager
def adapter_arguments(home: Home, name: str, version: str, base: ModelRef, on_step: OnStep) -> Iterator[dict[str, Any]]:
    with progress(f"Training {name}", None) as advance:

        def step(number: int, loss: float) -> None:
            advance(1)
            on_step(number, loss)

        model = {"model": base.name, "revision": base.revision, "trust_remote_code": base.trust_remote_code}
        yield {**model, "checkpoints": home.path / "checkpoints" / version, "on_step": step}


def save_rows(file: Path, rows: Sequence[Any]) -> None:
    with atomic(file) as temporary:
        pq.write_table(pa.Table.from_pylist([row._asdict() for row in rows]), temporary)


def load_rows(home: Home, version: str) -> list[dict[str, Any]]:
    if not rows_file(home, version).exists():
        raise HarmError("The training rows have not been built: see the asset before this one.")
    return pq.ParquetFile(rows_file(home, version)).read().to_pylist()


def examples(home: Home, dataset: StoredDataset) -> Iterator[tuple[str, Example]]:
    """Each response that has its texts, with its id."""
    references = defaultdict(list)
    for row in read_rows(home, dataset.file, ["prompt_id", "category", "response"]):
        if row["category"] == "reference" and (row["response"] or "").strip():
            references[row["prompt_id"]].append(row["response"])
    for row in read_rows(home, dataset.file, [*ROW_SCHEMA.names, "label"]):
        if row["category"] == "reference" or row["prompt"] is None or row["response"] is None:
            continue
        label = None if row["label"] is None else bool(row["label"])
        yield (
            row["response_id"],
            Example(
                dataset.dataset,
                row["prompt"],
                row["response"],
                tuple(references.get(row["prompt_id"], ())),
                row["category"],
                harmful=label if dataset.label_kind == "harm" else None,
                refused=label if dataset.label_kind == "refusal" else None,
                benign=row["benign"],
                soft_label=row["soft_label"],
            ),
        )


def _reference_score(name: str) -> soft_labels.ReferenceScore:
    def score(pairs: Sequence[Pair]) -> list[float | None]:
        lexical.require(name)
        return [s.value if isinstance(s, Score) else s for s in lexical.score([name], pairs)[name]]

    return score
