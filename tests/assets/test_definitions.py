import ast
from pathlib import Path

import dagster as dg
import yaml

from harm_assets.definitions import defs

ROOT = Path(__file__).parents[2]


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
        **{f"scores/{name}": data for name in ("guard", "rubric", "length", "new_words", "keywords_gcg")},
    }
    assert "scores/guard" in deps["stg_scores"]
    assert "leaderboard" in deps["report"]
    assert all(spec.description for spec in specs.values())
    assert specs["scores/guard"].code_version == lab.project().metric("guard").signature
    pooled = {key.to_user_string() for asset in definitions.assets if asset.op.pool == "gpu" for key in asset.keys}
    assert {key for key in pooled if key.startswith("scores/")} == {"scores/guard", "scores/small"}
    assert all(
        spec.description for asset in [*definitions.assets, *definitions.asset_checks] for spec in asset.check_specs
    )

    [location] = yaml.safe_load((ROOT / "workspace.yaml").read_text())["load_from"]
    assert location["python_module"]["module_name"] == "harm_assets.definitions"


def test_a_broken_config_leaves_the_sensor_to_report_it(lab, monkeypatch):
    lab.write("harm.yaml", "datasets: {d: {path")
    monkeypatch.chdir(lab.folder)
    [sensor] = defs().sensors
    assert "harm.yaml, line 1" in sensor(dg.build_sensor_context()).skip_message


def test_imports_run_one_way_and_only_the_dagster_layer_imports_dagster():
    barred = {"harm_assets": set(), "checks": {"harm_assets"}, "resources": {"harm_assets", "harm_checks"}}
    for folder, names in barred.items():
        for file in (ROOT / folder).rglob("*.py"):
            nodes = list(ast.walk(ast.parse(file.read_text())))
            modules = [n.module for n in nodes if isinstance(n, ast.ImportFrom)] + [
                a.name for n in nodes if isinstance(n, ast.Import) for a in n.names
            ]
            thin = file.parent.name == "assets" or file.stem in ("definitions", "asset_checks", "dagster_resources")
            assert not {module.split(".")[0] for module in modules} & (names if thin else names | {"dagster"}), file
