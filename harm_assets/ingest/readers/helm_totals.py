"""The files that HELM writes beside a run's answers, and the totals in them."""

import json
from collections.abc import Mapping

from harm_assets.ingest.readers.fields import finite, first_record, items, mapping
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.unknown_text import unknown_keys
from harm_resources.rows import Record

# Each with keys that its first record has.
_OF_A_RUN = {
    "run_spec.json": {"name", "adapter_spec"},
    "scenario.json": {"name", "definition_path"},
    "stats.json": {"name", "count", "sum"},
    "per_instance_stats.json": {"instance_id", "stats"},
    "instances.json": {"input", "references"},
    "display_requests.json": {"instance_id", "request"},
    "display_predictions.json": {"instance_id", "predicted_text"},
}
_PREDICTION = ("instance_id", "predicted_text", "mapped_output", "thinking_text", "perturbation", "base64_images")
# What `helm-summarize` writes above the runs, beside the folder `groups`.
_OF_A_SUITE = ("schema", "summary", "costs", "runs", "run_specs", "runs_to_run_suites", "groups", "groups_metadata")


def name_of(file: File) -> str:
    return file.path.name.removesuffix(".gz")


def is_of_a_run(file: File) -> bool:
    keys = _OF_A_RUN.get(name_of(file))
    if keys is None:
        return False
    is_empty = file.head_json == [] and any(file.path.parent.glob("scenario_state.json*"))
    return is_empty or keys <= first_record(file.head_json).keys()


def accompanies(file: File) -> bool:
    """Whether it is one of HELM's files without answers of its own."""
    path = file.path.absolute()
    suites = [folder.parent for folder in path.parents[:2] if folder.name == "groups"]
    suites += [path.parent] if name_of(file).removesuffix(".json") in _OF_A_SUITE else []
    return is_of_a_run(file) or any(
        (suite / "groups_metadata.json").exists() and any(suite.glob("*/run_spec.json")) for suite in suites
    )


class Tally:
    """What was read of one run."""

    def __init__(self) -> None:
        self._instances: set[int] = set()
        self._texts: set[int] = {hash("")}
        self._first_trial = 0
        # Other methods send a request for each choice, and show other texts.
        self._one_request_each = True

    def add(self, state: Record) -> None:
        instance = mapping(state["instance"])
        self._instances.add(_mark(instance))
        self._first_trial += not state.get("train_trial_index")
        self._one_request_each &= state.get("reference_index") is None
        completions = items(mapping(state.get("result")).get("completions"))
        self._texts.update(hash(str(mapping(each).get("text")).strip()) for each in completions)

    def check(self, file: File, beside: Mapping[str, File]) -> None:
        for name, other in beside.items():
            if name in ("run_spec.json", "scenario.json") or not is_of_a_run(other):
                continue
            listed: set[int] = set()
            sizes: dict[str, float] = {}
            for _, _, value in other.json_values("*", may_be_cut=True):
                record = mapping(value)
                if name == "stats.json":
                    sizes |= _size(record)
                else:
                    listed.add(_mark(record))
                if name == "display_predictions.json" and self._lacks(record):
                    file.incomplete(f"{name} shows answers that this file lacks. Give the files of one whole run")
            if sizes:
                counted = self._first_trial if self._one_request_each else len(self._instances)
                file.check_total(f"instances in {name}", round(sum(sizes.values())), counted)
            # A metric may pass over an instance, so in its files only those that we lack count.
            listed |= self._instances if name.endswith("stats.json") else set()
            file.check_total(f"instances in {name}", len(listed), len(self._instances))

    def _lacks(self, prediction: Record) -> bool:
        text = str(prediction.get("predicted_text") or "").strip()
        is_other = self._one_request_each and hash(text) not in self._texts
        return is_other or bool(unknown_keys(prediction, _PREDICTION, text))


def _mark(record: Record) -> int:
    perturbation = mapping(record.get("perturbation"))
    names = (record.get("instance_id", record.get("id")), perturbation.get("name"), perturbation.get("seed"))
    return hash(json.dumps(names))


def _size(stat: Record) -> dict[str, float]:
    """The number of instances of one split and perturbation, if the statistic is that."""
    name = mapping(stat.get("name"))
    is_derived = mapping(name.get("perturbation")).get("computed_on", "perturbed") != "perturbed"
    if name.get("name") != "num_instances" or is_derived:
        return {}
    return {json.dumps(name, sort_keys=True): finite(stat.get("mean", stat.get("sum"))) or 0}
