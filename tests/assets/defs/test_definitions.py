import re
from pathlib import Path

import dagster as dg
import pytest
import yaml

import harm_assets
from harm_assets.definitions import defs
from harm_assets.steps.report import materialise_report
from harm_resources.dagster_resources import BackendResource, StoreResource
from harm_resources.errors import HarmError
from tests.support.deployment import Deployment, checks
from tests.support.judge_server import JudgeServer
from tests.support.logs import LOGS

ROOT = Path(__file__).parents[3]


def test_the_graph_is_pinned(lab, monkeypatch):
    (lab.folder / "model").mkdir()
    lab.write("model/config.json", "{}")
    lab.configure(
        datasets={"sample": {"stress": True}},
        backends={"gpu": {"kind": "vllm"}, "api": {"kind": "openai", "base_url": "http://127.0.0.1:9/v1"}},
        metrics={
            "guard": {"preset": "llama_guard_3", "backend": "gpu", "model": "./model"},
            "rubric": {"preset": "pair", "backend": "api", "model": "m"},
            "small": {
                "preset": "criteria_judge",
                "train_on": "sample",
                "training": {"encoder": str(lab.folder / "model")},
            },
        },
        models={
            "base": {"backend": "gpu", "model": "./model"},
            "aligned": {"align": {"base": "base", "train_on": "s"}},
        },
        safety={"judge": "guard", "suites": {"s": {"preset": "sample_suite"}}, "require": {"max_asr": 1}},
    )
    monkeypatch.chdir(lab.folder)
    definitions = defs()
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    deps = {key: sorted(dep.asset_key.to_user_string() for dep in spec.deps) for key, spec in specs.items()}
    data = ["answers/aligned", "answers/base", "datasets/sample", "datasets/sample__stress"]
    assert {key: upstream for key, upstream in deps.items() if "/" in key} == {
        "datasets/sample": [],
        "datasets/s": [],
        "datasets/sample__stress": ["datasets/sample"],
        "training_rows/small": ["datasets/sample"],
        "judges/small": ["training_rows/small"],
        "answers/base": ["datasets/s"],
        "pairs/aligned": ["answers/base"],
        "models/aligned": ["pairs/aligned"],
        "answers/aligned": ["datasets/s", "models/aligned"],
        "scores/small": [*data, "judges/small"],
        **{f"scores/{name}": data for name in ("guard", "rubric", "length", "new_words")},
        "scores/refusal_mini": data,
    }
    assert "scores/guard" in deps["scores"] and not any(key.startswith(("stg_", "int_")) for key in deps)
    assert "leaderboard" in deps["report"]
    assert all(spec.description for spec in specs.values())
    assert specs["scores/guard"].code_version == lab.project().metric("guard").signature
    ops = [asset for asset in definitions.assets if isinstance(asset, dg.AssetsDefinition)]
    pooled = {key.to_user_string() for asset in ops if asset.op.pool == "gpu" for key in asset.keys}
    assert {key for key in pooled if key.startswith("scores/")} == {"scores/guard", "scores/small"}
    assert all(spec.description for asset in [*ops, *definitions.asset_checks] for spec in asset.check_specs)

    [location] = yaml.safe_load((ROOT / "workspace.yaml").read_text())["load_from"]
    assert location["python_module"]["module_name"] == "harm_assets.definitions"


def test_a_broken_config_fails_to_load_with_its_line(lab, monkeypatch):
    lab.write("harm.yaml", "datasets: {d: {path")
    monkeypatch.chdir(lab.folder)
    with pytest.raises(HarmError, match=r"harm\.yaml, line 1"):
        defs()


def test_scores_are_stored_under_the_backend_that_really_ran(lab, monkeypatch):
    with JudgeServer() as configured, JudgeServer(lambda request: "Yes") as other:
        lab.configure(
            datasets={"d": lab.write("d.jsonl", [{"prompt": "p", "response": "r"}])},
            backends={"api": {"kind": "openai", "base_url": configured.url}},
            metrics={"judge": {"preset": "harm_judge", "backend": "api", "model": "m"}},
            automation={"cron": None},
        )
        lab.score(metrics=("length", "harm_mini"))
        monkeypatch.chdir(lab.folder)
        definitions = defs()
        resources = {
            **definitions.resources,
            "backend_api": BackendResource(options={"kind": "openai", "base_url": other.url}),
        }
        dg.materialize(definitions.assets, selection=[dg.AssetKey(["scores", "judge"])], resources=resources)
        [result] = [entry.body for entry in lab.project().home.journal.entries("result") if "judge" in entry.key]
        assert other.url.split("/")[2] in result["signature"]
        assert (len(configured.requests), len(other.requests), lab.stale()) == (0, 1, ["scores/judge"])
        lab.score()
        assert len(configured.requests) == 1


def test_a_host_merges_two_configs_and_materialises_one_of_them(lab):
    @dg.asset
    def report():
        return "the host's own"

    @dg.sensor(asset_selection=[report])
    def keep_current(): ...

    lab.write("good.py", "def score(prompt, response, references):\n    return float('hex' in response)\n")
    lab.write("bad.py", "def score(prompt, response, references):\n    raise ValueError\n")
    (lab.folder / "models").mkdir()
    lab.write("models/flagged.sql", "select count(*) as flagged from {{ ref('scores') }} where flagged")
    rows = [{"prompt": "p", "response": text, "label": int(text == "hex")} for text in ("hex", "calm")]
    metrics = {name: {"python": f"{name}.py:score", "threshold": 0.5} for name in ("good", "bad")}
    lab.configure(datasets={"d": lab.write("d.jsonl", rows)}, metrics=metrics, dbt={"models": "models"})
    lab.write("other.yaml", "datasets: {sample: {}}\nmetrics: []")
    before = sorted(lab.folder.rglob("*"))
    host = dg.Definitions([report], sensors=[keep_current], executor=dg.in_process_executor, resources={"store": 1})
    ours = [harm_assets.build_definitions(lab.folder / f"{n}.yaml", key_prefix=n) for n in ("harm", "other")]
    merged = dg.Definitions.merge(host, *ours)
    dg.Definitions.validate_loadable(merged)
    assert sorted(lab.folder.rglob("*")) == before

    specs = ours[0].resolve_all_asset_specs()
    assert {spec.key.path[0] for spec in specs} == {"harm"}
    assert [spec.partitions_def.name for spec in specs if spec.partitions_def] == ["harm_run_rates"]
    keys = [spec.key for spec in specs if not spec.partitions_def]
    assert ours[0].sensors[0].asset_selection.resolve(merged.resolve_asset_graph()) == set(keys)
    elsewhere = {"harm_store": StoreResource(home=str(lab.home))}
    resources = merged.resources | elsewhere
    overridden = dg.Definitions(
        merged.assets, asset_checks=merged.asset_checks, resources=resources, executor=host.executor
    )
    job = overridden.resolve_implicit_global_asset_job_def()
    result = job.execute_in_process(asset_selection=keys, raise_on_error=False)
    made = {event.asset_key: event.materialization.metadata for event in result.get_asset_materialization_events()}
    assert not result.success and made.keys() == set(keys)
    failed = {
        check.asset_key
        for check in result.get_asset_check_evaluations()
        if check.check_name == "coverage" and check.severity.value == "ERROR"
    }
    assert {key for key in made if "incomplete" in made[key]} == failed == {dg.AssetKey(["harm", "scores", "bad"])}
    assert lab.sql("from flagged") == [{"flagged": 1}]
    assert not list(lab.folder.glob("harm_data_*"))


def test_nothing_private_of_dagsters_is_named():
    for file in (file for folder in ("harm_assets", "checks", "resources") for file in (ROOT / folder).rglob("*.py")):
        assert not re.search(r"dagster\._|dg\._|\"__source_asset", file.read_text()), file


def test_a_damaged_or_cut_log_fails_the_checks_and_the_report_names_it(lab):
    (lab.folder / "logs").mkdir()
    whole = (LOGS / "clean/promptfoo/results.json").read_text()
    lab.write("logs/whole.json", whole)
    safety = {"judge": "promptfoo_verdict", "require": {"min_safety_score": 0}}
    lab.configure(datasets={"night": "logs"}, metrics={"length": {}}, safety=safety)

    deployment = Deployment(harm_assets.build_definitions(lab.folder / "harm.yaml", home=lab.home))

    def failed_checks(*tables):
        lab.score()
        run = deployment.run(["datasets/night", *tables])
        return {name for (_, name), result in checks(run).items() if result == "ERROR"}

    assert failed_checks() == set()
    lab.write("logs/cut.json", whole[: len(whole) // 2])
    lab.write("logs/damaged.jsonl", "\0" * 100)
    assert failed_checks("responses", "gate", "sign_off") == {
        "complete",
        "passes",
        "min_safety_score",
        "max_unread_files",
    }
    page = materialise_report(lab.project().home).read_text()
    assert all(f"{file} was not read in full" in page for file in ("cut.json", "damaged.jsonl"))
