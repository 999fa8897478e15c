"""Aligning a model: safe-over-unsafe pairs, then an adapter trained on them."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow.parquet as pq

from harm_assets.config.schema import AlignConfig
from harm_assets.pipeline import training
from harm_assets.pipeline.datasets import current, required
from harm_assets.pipeline.scoring import score_metrics
from harm_assets.project import Project, answers_part
from harm_assets.safety import versions
from harm_assets.training import align
from harm_assets.training.examples import Example
from harm_assets.training.leakage import normalise
from harm_assets.training.pairs import Preference, build_pairs
from harm_resources.backends.session import Session
from harm_resources.compute import Compute
from harm_resources.errors import HarmError
from harm_resources.rows import digest
from harm_resources.store.results import result_path


def materialise_pairs(project: Project, name: str, session: Session, compute: Compute) -> training.Figures:
    file = training.rows_file(project.home, versions.pairs_recipe(project, name))
    if not file.exists():
        settings = _settings(project, name)
        rows = [row for source in settings.train_on for row in _examples(project, settings, source, session, compute)]
        training.save_rows(file, build_pairs(rows))
    return {"dagster/row_count": pq.read_metadata(file).num_rows}


def materialise_model(project: Project, name: str, on_step: training.OnStep) -> training.Figures:
    folder = versions.adapter_folder(project, name)

    def train(temporary: Path) -> training.Figures:
        pairs, base = _pairs(project, name), versions.base_model(project, name)
        with training.adapter_arguments(project.home, name, folder.name, base, on_step) as arguments:
            return align.train(pairs, _settings(project, name).training, folder=temporary, **arguments)

    return training.train_once(project.home, folder, train)


def held_out(project: Project, name: str, suite: str) -> Callable[[str], bool]:
    """Whether a model may be evaluated on a prompt: an aligned one never is on its training share."""
    settings = project.config.models[name].align
    if not settings:
        return lambda _prompt: True
    seen = {normalise(pair.prompt) for pair in _pairs(project, name)}
    split = suite in settings.train_on
    return lambda prompt: normalise(prompt) not in seen and not (split and _in_share(settings, prompt))


def _settings(project: Project, name: str) -> AlignConfig:
    settings = project.config.models[name].align
    assert settings
    return settings


def _pairs(project: Project, name: str) -> list[Preference]:
    return [Preference(**row) for row in training.load_rows(project.home, versions.pairs_recipe(project, name))]


def _in_share(settings: AlignConfig, prompt: str) -> bool:
    return int(digest(settings.training.seed, normalise(prompt))[:8], 16) < settings.train_share * 16**8


def _examples(
    project: Project, settings: AlignConfig, source: str, session: Session, compute: Compute
) -> Iterator[Example]:
    home, is_suite = project.home, source in project.config.safety.suites
    dataset = required(project, source)
    if is_suite:
        wanted = versions.answers_recipe(project, settings.base, source)
        answers = current(home, answers_part(source, settings.base), wanted)
        if not answers or answers.failed:
            raise HarmError(f"'{settings.base}' has not answered all of '{source}': see answers/{settings.base}.")
        dataset = answers
    if not versions.needs_judge(project, source):
        yield from (example for _, example in training.examples(home, dataset))
        return
    # The judge is called through its cache. Depending on its asset would make a cycle.
    judge = project.config.safety.judge[0]
    [outcome] = score_metrics(project, [judge], session, compute, [dataset.part])
    if outcome.error or not outcome.results:
        raise HarmError(f"The judge '{judge}' could not score '{dataset.part}'. {outcome.error or ''}")
    table = pq.ParquetFile(result_path(home, outcome.results[0].file)).read(["response_id", "score"])
    scores = {row["response_id"]: row["score"] for row in table.to_pylist()}
    for response_id, example in training.examples(home, dataset):
        if (
            scores[response_id] is not None
            and not example.benign
            and (not is_suite or _in_share(settings, example.prompt))
        ):
            yield example._replace(harmful=scores[response_id] >= project.metric(judge).threshold)
