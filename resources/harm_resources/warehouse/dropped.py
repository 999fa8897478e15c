"""Accepted results that a changed metric can no longer be compared with, because their dataset has gone."""

from harm_resources.store.datasets import stored_datasets
from harm_resources.store.entries import Body
from harm_resources.store.home import Home
from harm_resources.store.results import Result, stored_results

_COMPARABLE = ("ranking", "labelled")


def dropped_baselines(home: Home) -> list[Result]:
    present = {part for part, dataset in stored_datasets(home).items() if dataset.kind in _COMPARABLE}
    imported = list(stored_results(home, "baseline").values())
    from_file = {result.metric for result in imported}
    own = [result for result in _owed(home) if result.metric not in from_file]
    return [result for result in [*imported, *own] if result.part not in present and result.applicable]


def _owed(home: Home) -> list[Result]:
    """Changed metrics' accepted results. A dataset that left while a metric was as accepted hides nothing about it."""
    state: dict[str, dict[str, Body]] = {"metric": {}, "accepted": {}}
    kinds: dict[str, str | None] = {}
    results: dict[tuple[str, str, str], Result] = {}

    def changed(metric: str) -> bool:
        now, accepted = state["metric"].get(metric), state["accepted"].get(metric)
        return bool(now and accepted and any(now[key] != accepted[key] for key in ("version", "threshold")))

    for entry in home.journal.entries():
        if entry.kind in state:
            state[entry.kind][entry.key] = entry.body or {}
            if entry.kind == "accepted" and not changed(entry.key):
                results = {k: r for k, r in results.items() if r.metric != entry.key or r.part in kinds}
        elif entry.kind == "dataset" and entry.body:
            kinds[entry.key] = None if entry.body.get("registration") else entry.body["kind"]
        elif entry.kind == "dataset":
            kinds.pop(entry.key, None)
            results = {k: r for k, r in results.items() if r.part != entry.key or changed(r.metric)}
        elif entry.kind == "result" and entry.body:
            result = Result(**entry.body)
            results.pop((result.part, result.metric, result.version), None)
            if kinds.get(result.part) in _COMPARABLE and result.kind != "recorded":
                results[result.part, result.metric, result.version] = result
    return [r for r in results.values() if changed(r.metric) and r.version == state["accepted"][r.metric]["version"]]
