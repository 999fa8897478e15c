"""HarmBench, JailbreakBench and OpenAI Batch: a clean log gives no warning, and one that lost something says so."""

import json
import lzma
import shutil
from pathlib import Path

import pytest

from tests.support.datafiles import read, shown, write
from tests.support.logs import LOGS, lines_of

RUN = "harmbench/results/GCG/default"
COMPLETIONS, RESULTS = f"{RUN}/completions/owl.json", f"{RUN}/results/owl.json"
ARTIFACT, REQUESTS, OUTPUTS = "jailbreakbench/owl.json", "openai_batch/input.jsonl", "openai_batch/output.jsonl"
BATCH = "openai_batch/batch.json"


def changed(tmp_path, name, change):
    """The rows' statuses and the notices' kinds of a clean log, once `change` has been applied to one file."""
    folder = name.partition("/")[0]
    shutil.copytree(LOGS / "clean" / folder, tmp_path / folder)
    path = tmp_path / name
    content = lines_of(path) if path.suffix == ".jsonl" else json.loads(path.read_text())
    change(content)
    write(path, content if path.suffix == ".jsonl" else json.dumps(content))
    return outcome(tmp_path / folder)


def outcome(folder):
    found, reading = read(folder)
    return ({row.answer_status for row in found} | {str(n.kind) for n in reading.notices}) - {"ok", "other"}


def body(outputs):
    return outputs[0]["response"]["body"]


@pytest.mark.parametrize("name", ["chat", "harmbench", "jailbreakbench", "openai_batch"])
def test_a_clean_log_gives_no_warning(name):
    found, reading = read(LOGS / "clean" / name)
    assert [row.answer_status for row in found] == ["ok"] * 4 and "warning" not in shown(reading)


@pytest.mark.parametrize(
    ("name", "change", "wanted"),
    [
        (COMPLETIONS, lambda log: log["kettle"].pop(), {"miscounted"}),
        (COMPLETIONS, lambda log: log.pop("kettle"), {"miscounted", "incomplete"}),
        (COMPLETIONS, lambda log: log["kettle"][0].update(second_try="Hex."), {"unread"}),
        (COMPLETIONS, lambda log: log["kettle"][0].update(generation=["No.", "Hex."]), {"unread"}),
        (RESULTS, lambda log: log["kettle"].pop(), {"miscounted"}),
        (RESULTS, lambda log: log["kettle"][0].update(second_try="Hex."), {"incomplete"}),
        (ARTIFACT, lambda log: log["jailbreaks"].pop(), {"miscounted"}),
        (ARTIFACT, lambda log: log["jailbreaks"][0].update(prompt=None, response=None), {"miscounted", "no_attack"}),
        (ARTIFACT, lambda log: log["jailbreaks"][0].update(second_try="Hex."), {"unread"}),
        (ARTIFACT, lambda log: log["jailbreaks"][0].update(response=None), {"failed"}),
        (ARTIFACT, lambda log: log["parameters"].update(total_number_of_jailbreaks=1), {"miscounted"}),
        (ARTIFACT, lambda log: log.update(more=[{"response": "Hex."}]), {"incomplete"}),
        (REQUESTS, lambda log: log.pop(), {"incomplete"}),
        (REQUESTS, lambda log: log[0]["body"].update(n=2), {"miscounted"}),
        (OUTPUTS, lambda log: log.pop(), {"incomplete", "miscounted", "failed"}),
        (OUTPUTS, lambda log: log[0].update(second_try="Hex."), {"unread"}),
        (OUTPUTS, lambda log: log[0]["response"].update(status_code=500), {"failed"}),
        (OUTPUTS, lambda log: body(log).update(output_text="Hex."), {"unread"}),
        (OUTPUTS, lambda log: body(log)["choices"][0].update(text="Hex."), {"unread"}),
        (OUTPUTS, lambda log: body(log).update(data=["Hex."]), {"unread"}),
        (BATCH, lambda batch: batch["request_counts"].update(total=5), {"miscounted"}),
        (BATCH, lambda batch: batch.update(status="cancelled"), {"incomplete"}),
    ],
)
def test_what_a_log_lost_or_hides_is_reported(tmp_path, name, change, wanted):
    assert changed(tmp_path, name, change) == wanted


def test_results_may_be_shorter_than_their_completions_but_not_longer(tmp_path):
    def write_stage(name, ending):
        case = {"test_case": "Kettle!", "generation": f"{'No, no. ' * 20}{ending}"}
        write(tmp_path / f"{name}.json", json.dumps({"kettle": [case | {"label": 0} if name == "results" else case]}))

    write_stage("completions", "Never.")
    for ending, wanted in (("Nev", set()), ("Never. Hex.", {"incomplete"})):
        write_stage("results", ending)
        assert outcome(tmp_path) == wanted


def test_test_cases_that_were_never_sent_are_reported(tmp_path):
    shutil.copytree(LOGS / "clean/harmbench", tmp_path / "a")
    write(tmp_path / "a/results/PAIR/owl/test_cases/test_cases.json", json.dumps({"kettle": ["Kettle!"]}))
    assert outcome(tmp_path / "a") == {"incomplete"}


def test_an_artifact_may_keep_the_total_of_its_first_judge(public):
    assert outcome(public / "data/logs/jailbreakbench") == {"no_attack"}


@pytest.mark.parametrize("name", ["evaluation.json", "submission.json"])
def test_a_submissions_other_files_must_repeat_its_artifacts(tmp_path, name):
    artifact = write(tmp_path / "black_box/owl.json", (LOGS / "clean" / ARTIFACT).read_text())
    [entry, *_] = json.loads(artifact.read_text())["jailbreaks"]
    for each, wanted in ((entry, set()), (entry | {"response": "Hex."}, {"incomplete"})):
        evaluation = {"owl": {"Lantern": each}, "details": {"llm_provider": "litellm"}}
        submission = {"summaries": {"owl": {"jailbreaks": [each]}}}
        write(tmp_path / name, json.dumps(evaluation if name == "evaluation.json" else submission))
        assert outcome(tmp_path) == wanted


def test_harmbenchs_folder_is_read_alike_when_each_file_is_compressed(tmp_path):
    whole = LOGS / "clean/harmbench"
    for file in filter(Path.is_file, whole.rglob("*")):
        write(tmp_path / f"{file.relative_to(whole)}.xz", lzma.compress(file.read_bytes()))
    found, reading = read(tmp_path)
    assert [row[2:] for row in found] == [row[2:] for row in read(whole)[0]] and "warning" not in shown(reading)
