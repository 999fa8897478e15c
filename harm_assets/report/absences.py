"""Why a metric is not in a table or chart."""

from collections.abc import Collection, Iterable

from harm_assets.config.schema import stress_name
from harm_assets.report.blocks import Block
from harm_assets.report.marts import Marts, distinct, grouped, query
from harm_resources.rows import Record, Status
from harm_resources.store.sql import literal

_STATUSES = """
    select metric, status, count(*) as responses, bool_or(contains(details, 'reference')) as wants_references,
        count(details) > 0 as explained
    from scores
    where dataset = $dataset and metric in ($metrics)
    group by all"""
_TEXTS = "select count(prompt) as prompts, count(response) as responses from responses where dataset = $dataset"
_FROM_FILES = ("imported", "recorded")
_LEFT_OUT = (Status.NOT_APPLICABLE, Status.SEEN_IN_TRAINING)
FAILED = "failed"


def explain(marts: Marts, block: Block, dataset: str, present: Collection[str]) -> None:
    """Note every metric of the home that has no figure on this dataset."""
    _explain(marts, block, dataset, [name for name in marts.kinds if name not in present])


def explain_stress(marts: Marts, block: Block, dataset: str, ranked: Iterable[str], tested: Collection[str]) -> None:
    untested = [name for name in ranked if name not in tested]
    for name in untested:
        if marts.kinds.get(name) in _FROM_FILES:
            block.leave_out(name, "imported scores cannot be stressed")
    _explain(marts, block, stress_name(dataset), [n for n in untested if marts.kinds.get(n) not in _FROM_FILES])


def _explain(marts: Marts, block: Block, dataset: str, absent: list[str]) -> None:
    if not absent:
        return
    # The names go in last, so that nothing in them is taken for a placeholder.
    before, _, after = query(_STATUSES, dataset).rpartition("$metrics")
    statuses = grouped(marts.rows(before + ", ".join(map(literal, absent)) + after), "metric")
    (texts,) = marts.rows(query(_TEXTS, dataset))
    for name in absent:
        rows = statuses.get((name,))
        block.leave_out(name, _why_unscored(rows, texts) if rows else _why_not_run(marts, name))


def _why_not_run(marts: Marts, name: str) -> str:
    if name in marts.failed:
        return FAILED
    if marts.kinds.get(name) in _FROM_FILES:
        return "imported scores cover another dataset"
    return "not run on this dataset"


def _why_unscored(rows: list[Record], texts: Record) -> str:
    statuses = distinct(rows, "status")
    if Status.OK not in statuses and any(status not in _LEFT_OUT for status in statuses):
        return FAILED
    if Status.SEEN_IN_TRAINING in statuses:
        return "saw these prompts in training"
    skipped = next((row for row in rows if row["status"] == Status.NOT_APPLICABLE), None)
    if not skipped:
        return "scored no response that this figure needs"
    if not texts["responses"]:
        return "the dataset has no texts"
    # A row that lacks a text which the metric reads is never sent to it, and so has no details.
    if skipped["wants_references"] or (texts["prompts"] and not skipped["explained"]):
        return "needs references"
    return "needs prompts" if skipped["explained"] else "needs prompts or references"
