import re

import pytest

from harm_assets.cli.setup import STARTER
from harm_assets.metrics.lexical import DEFAULT_NAMES
from harm_assets.project.loading import load_config
from harm_resources.errors import InputError
from tests.support.lab import ranking_rows

PLAIN = "# Café\ndatasets:\n  007: {path: data/d.jsonl}\nmetrics:\n  rouge1_f:\n  keywords_gcg: {threshold: 0.5}\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dataset: {}", r"line 1, dataset: unknown key. Did you mean 'datasets'"),
        ("datasets:\n  d:\n    path: x\n    stres: true", r"line 4, datasets.d.stres: .*'stress'"),
        ("datasets:\n  d: {path: x, columns: {promt: q}}", r"'prompt'"),
        ("datasets:\n  path: {pth: x}", r"'path'"),
        (
            "backends:\n  a: {kind: openai, base_url: 'http://127.0.0.1/v1', concurency: 2}",
            r"backends.a.concurency: .*'concurrency'",
        ),
        ("safety:\n  require: {max_ars: 1}", r"'max_asr'"),
        ("metrics:\n  rouge1_recal: {}", r"line 2, metrics.rouge1_recal: .*'rouge1_recall'"),
        ("metrics:\n  g: {preset: lama_guard_3}", r"'llama_guard_3'"),
        ("metrics:\n  rouge1_f: {model: x}", r"`model` has no effect"),
        ("metrics:\n  length: {preset: rouge1_f}", r"is a baseline"),
        ("metrics:\n  m: {python: 'judge.py'}", r"FILE.py:FUNCTION"),
        ("metrics:\n  m:\n    pyhton: judge.py:f", r"line 3, metrics.m.pyhton: .*'python'"),
        ("dbt: {models: absent}", r"dbt.models: .*not a folder"),
        (
            "datasets: {d: x}\nmetrics:\n  j: {preset: criteria_judge, train_on: d, training: {sed: 1}}",
            r"training.sed: .*'seed'",
        ),
        ("datasets:\n  d: {preset: harmetric}", r"'harmmetric'"),
        ("datasets:\n  d: a\n  d: b", r"line 3: 'd' is given twice"),
        ("datasets:\n  a-b: x\n  a_b: y", r"too alike"),
        ("datasets:\n\td: a", r"line 2: .*spaces, not tabs"),
        ("datasets: {d: {path: x", r"line 1"),
        ("", r"holds no settings"),
        ("safety: {judge: rouge1_f}", r"no threshold"),
        ("automation: {timezone: Mars/Base}", r"not a time zone"),
        ("automation: {cron: '99 6 * * *'}", r"automation.cron"),
        *(
            (f"datasets:\n  {name!r}: x", r"a name has")
            for name in ("../up", "a b", "x'; drop table y", "{{ env_var }}", "d__stress")
        ),
    ],
)
def test_a_mistake_gets_its_line_and_the_nearest_valid_name(tmp_path, text, message):
    (tmp_path / "harm.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "harm.yaml")


def test_a_key_pasted_into_the_config_is_not_echoed(tmp_path):
    (tmp_path / "harm.yaml").write_text(
        "backends:\n  a: {kind: openai, base_url: 'http://127.0.0.1/v1', api_key: sk-secret}"
    )
    with pytest.raises(InputError, match="api_key_env") as error:
        load_config(tmp_path / "harm.yaml")
    assert "sk-secret" not in str(error.value)


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.replace("\n", "\r\n").encode("cp1252"),
        PLAIN.replace("  ", "\u00a0\u00a0").encode(),
        PLAIN.replace("/", "\\").encode(),
    ],
)
def test_a_config_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "harm.yaml").write_bytes(saved)
    config = load_config(tmp_path / "harm.yaml").config
    assert config.datasets["007"].path == tmp_path / "data" / "d.jsonl"
    assert list(config.metrics) == ["rouge1_f", "keywords_gcg", "length", "new_words", "harm_mini"]


def test_the_starter_config_is_valid_with_and_without_its_examples(lab):
    assert "sample" in load_config(STARTER).config.datasets
    lab.write("judge.py", "def score(prompt, response, references): ...")
    lab.write("harm.yaml", re.sub(r"(?m)^( *)# (?= *\w+:)", r"\1", STARTER.read_text()))
    assert {"guard", "rubric", "my_judge"} < set(lab.project().selection.metrics)


def test_flags_select_or_add_work(lab):
    lab.configure(datasets={"a": lab.write("a.jsonl", ranking_rows(1)), "b": "a.jsonl"})
    assert lab.project().selection.metrics == [*DEFAULT_NAMES, "harm_mini"]
    project = lab.project(
        datasets=("b", str(lab.folder / "My data.v2.jsonl"), "old=harmmetric_v1"), metrics=("rouge2_f_unicode",)
    )
    assert (project.selection.datasets, project.selection.metrics) == (
        ["b", "My_data", "old"],
        ["rouge2_f_unicode", "length", "new_words"],
    )
    with pytest.raises(InputError, match="Did you mean 'meteor'"):
        lab.project(metrics=("meteo",))
    with pytest.raises(InputError, match="Did you mean 'harmmetric'"):
        lab.project(datasets=("harmetric",))


def test_an_aligned_model_inherits_the_harness_unless_it_has_results(lab):
    align = {"base": "base", "train_on": "d"}
    models = {
        "base": {"model": "a/b", "harness": {}},
        "x": {"align": align},
        "y": {"align": align, "lm_eval": "y.json"},
    }
    loaded = lab.configure(datasets={"d": "d.jsonl"}, models=models).project().config.models
    assert (loaded["x"].harness, loaded["y"].harness) == (loaded["base"].harness, None)
