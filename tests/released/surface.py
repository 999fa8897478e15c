"""Everything that a program could name, a line for each.

surface.txt pins those that the released manual shows,
and columns.txt every column of the published tables."""

import inspect
import os
import typing
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import typer.main
from pydantic import BaseModel

import harm_assets
from harm_assets import plugins
from harm_assets.cli import app
from harm_assets.config.schema import Config
from harm_assets.config.training import CriteriaOptions, LoraOptions
from harm_assets.definitions import defs
from harm_assets.metrics.registry import KINDS
from harm_resources import dagster_resources
from harm_resources.backends.settings import BACKENDS, BackendSettings

# With the fixture's config, it has an asset of every kind.
TRAINING = """\
datasets: {sample: {}}
backends: {gpu: {kind: vllm}}
metrics: {guard: {preset: llama_guard_3, backend: gpu, model: ./model}}
models:
  base: {backend: gpu, model: ./model}
  aligned: {align: {base: base, train_on: s}}
safety:
  judge: guard
  suites: {s: {preset: sample_suite}}
  require: {min_coverage: 1, max_asr: 1, max_over_refusal: 1, max_capability_loss: 1}
"""


def surface(folder):
    """`folder` holds the fixture's config and its published home."""
    (folder / "training/model").mkdir(parents=True, exist_ok=True)
    (folder / "training/model/config.json").write_text("{}")
    (folder / "training/harm.yaml").write_text(TRAINING)
    return {
        *commands(),
        *config_keys(Config, "config "),
        *(key for kind in KINDS.all() for key in config_keys(kind.Options, "config metrics.")),
        *config_keys(CriteriaOptions, "training of criteria_judge "),
        *config_keys(LoraOptions, "training of harm_classifier "),
        *names(folder),
        *definitions(folder),
        *definitions(folder / "training"),
        *tables(folder / "harm_data"),
        *python(),
    }


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        yield f"command {name}"
        for position, parameter in enumerate(command.params):
            spellings = parameter.opts if parameter.param_type_name == "option" else [f"argument {position}"]
            yield from (f"command {name} {spelling}" for spelling in spellings)


def config_keys(annotation, prefix):
    """Keys, and the words that a key can be set to."""
    if typing.get_origin(annotation) is typing.Literal:
        yield from (f"{prefix.rstrip('.')} = {value}" for value in typing.get_args(annotation))
    elif annotation is BackendSettings:
        for kind in BACKENDS.all():
            yield from config_keys(kind, prefix)
    elif inspect.isclass(annotation) and not typing.get_args(annotation) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield prefix + name
            yield from config_keys(field.annotation, f"{prefix}{name}.")
    else:
        for argument in typing.get_args(annotation):
            yield from config_keys(argument, prefix)


def names(folder):
    from typer.testing import CliRunner

    with chdir(folder):
        listed = CliRunner().invoke(app, ["metrics"], catch_exceptions=False).stdout
    return [f"metric {line.split()[0]}" for line in listed.splitlines()[2:]]


def definitions(folder):
    with chdir(folder), patch.dict(os.environ, HARM_ASSETS_HOME=str(Path(folder, "harm_data"))):
        loaded = defs()
    graph = loaded.resolve_asset_graph()
    yield from (f"asset {key.to_user_string()}" for key in graph.get_all_asset_keys())
    yield from (f"check {key.asset_key.to_user_string()} {key.name}" for key in graph.asset_check_keys)
    yield from (f"resource {key}" for key in loaded.resources)
    yield from (f"sensor {sensor.name}" for sensor in loaded.sensors)
    yield from (f"schedule {schedule.name} of {schedule.job_name}" for schedule in loaded.schedules)


def tables(home):
    query = "select table_name, column_name, data_type from duckdb_columns() where not internal"
    return [f"column {table}.{column} {kind}" for table, column, kind in harm_assets.query(query, home=home).values]


def python():
    for name in harm_assets.__all__:
        yield f"python harm_assets.{name}"
        if inspect.isfunction(value := getattr(harm_assets, name)):
            for position, parameter in enumerate(inspect.signature(value).parameters.values()):
                place = "by keyword" if parameter.kind == parameter.KEYWORD_ONLY else f"at {position}"
                default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
                yield f"python harm_assets.{name} {parameter.name} {place}{default}"
                # A parameter that gains a default still takes what it took.
                yield f"python harm_assets.{name} {parameter.name} {place}"
    yield from (f"python score column {column}" for column in harm_assets.score("length", ["p"], ["r"]).columns)
    yield from (f"python harm_assets.plugins.{name}" for name in plugins.__all__)
    for name in ("StoreResource", "BackendResource"):
        yield from (f"python {name}.{field}" for field in getattr(dagster_resources, name).model_fields)
