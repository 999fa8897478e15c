"""Writes the look-up pages that follow from the code. Run it with `make docs`; a test fails while they are stale."""

import ast
import inspect
import json
import re
import textwrap
import typing
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from pathlib import Path

import yaml
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer import Context
from typer.main import get_command

from harm_assets.cli import app
from harm_assets.config import models, schema, sources, training
from harm_assets.ingest.columns import USUAL_NAMES
from harm_assets.metrics import kind, trained
from harm_assets.metrics.imported import ImportedOptions
from harm_assets.metrics.judge.options import JudgeOptions
from harm_assets.metrics.judge.presets import PRESETS
from harm_assets.metrics.mini.kind import MiniOptions
from harm_assets.metrics.panel.kind import CascadeOptions, VoteOptions
from harm_assets.metrics.python.kind import FunctionOptions
from harm_assets.metrics.registry import KINDS
from harm_resources.backends.hosted_settings import HostedSettings
from harm_resources.backends.model_identity import ModelOptions
from harm_resources.backends.settings import BACKENDS, BackendSettings
from harm_resources.compute.settings import ComputeSettings
from harm_resources.warehouse.project import DBT_FOLDER

# Each heading of the configuration page, and its model. A key is listed under the first that has it.
SECTIONS: dict[str, type[BaseModel]] = {
    "Sections": schema.Config,
    "`datasets.NAME`, and `safety.suites.NAME`": sources.SourceConfig,
    "Only for a dataset": sources.DatasetConfig,
    "Only for a suite": sources.SuiteConfig,
    "`recorded.COLUMN`": sources.Recorded,
    "`metrics.NAME`": kind.MetricOptions,
    "A preset": kind.PresetOptions,
    "A model, as a judge or under test": ModelOptions,
    "A model as a judge": JudgeOptions,
    "A function": FunctionOptions,
    "Scores from a file": ImportedOptions,
    "A vote": VoteOptions,
    "A cascade": CascadeOptions,
    "`harm_mini`": MiniOptions,
    "A trained judge": trained.TrainedOptions,
    "`training` of `criteria_judge`": training.CriteriaOptions,
    "`training` of any adapter": training.AdapterOptions,
    "`training` of `harm_classifier`": training.LoraOptions,
    "`backends.NAME`": BackendSettings,
    "Any hosted backend": HostedSettings,
    **{f"`kind: {each.model_fields['kind'].default}`": each for each in BACKENDS.all()},
    "`models.NAME`": schema.ModelConfig,
    "`harness`": models.HarnessOptions,
    "`align`": schema.AlignConfig,
    "`training` of an aligned model": training.AlignOptions,
    "`safety`": schema.SafetyConfig,
    "`safety.require`": schema.Requirements,
    "`policies.NAME`": schema.PolicyConfig,
    "`compute`": ComputeSettings,
    "`automation`": schema.AutomationConfig,
    "`automation.budget`": schema.Budget,
    "`regression`": schema.RegressionConfig,
    "`checks`": schema.ChecksConfig,
    "`dbt`": schema.DbtConfig,
}
# The program fills these in.
_NOT_FOR_USERS = {"policy_columns"}
_VARIABLES = {
    "HARM_ASSETS_CONFIG": "The config, unless `--config` is given",
    "HARM_ASSETS_HOME": "The home, unless `--home` is given",
    "HARM_ASSETS_OFFLINE=1": "Download no dataset, template or NLTK data. Models follow the hub client's settings",
    "HARM_ASSETS_CACHE": "Where downloads and compiled SQL are kept. Default: `~/.cache/harm-assets`",
    "HARM_ASSETS_MIRROR": "Download `https://HOST/PATH` from `MIRROR/HOST/PATH`",
    "HARM_ASSETS_MEMORY": "DuckDB's limit, past which it spills into the home. Default: `1200MB`",
    "HARM_ASSETS_DEBUG=1": "Show tracebacks",
}
_PROMPTS = {"ours": "Ours", "official": "Official", "model": "The model's"}


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join("| " + " | ".join(str(cell).replace("|", "\\|") for cell in line) + " |" for line in lines)


def comment(model: type[BaseModel], key: str) -> str:
    """The comment above the key, in the model or else in the nearest base that has one."""
    for base in (base for base in model.__mro__ if key in vars(base).get("__annotations__", ())):
        lines = textwrap.dedent(inspect.getsource(base)).splitlines()
        body = ast.parse("\n".join(lines)).body[0].body
        [start] = (each.lineno for each in body if isinstance(each, ast.AnnAssign) and each.target.id == key)
        above = re.search(r"(?:^ +# .*\n)*\Z", "\n".join(lines[: start - 1]) + "\n", re.MULTILINE)[0]
        if above:
            return " ".join(line.strip().removeprefix("# ") for line in above.splitlines())
    raise LookupError(f"{model.__name__}.{key} needs a comment above it, which describes it in the manual.")


def choices(annotation: object) -> list[str]:
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    if inspect.isclass(annotation) and issubclass(annotation, Enum):
        return [each.value for each in annotation]
    return [
        choice
        for each in typing.get_args(annotation)
        if typing.get_origin(each) is not tuple
        for choice in choices(each)
    ]


def default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value is None or isinstance(value, BaseModel) or value in ([], {}):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`".replace('"', "")


def configuration() -> Iterator[str]:
    yield "# Configuration"
    yield (
        "`harm-assets init` writes a `harm.yaml` to start from. Paths in it are relative to it, and an unknown key is "
        "an error. [Commands](commands.md) says where it is looked for."
    )
    listed: list[type[BaseModel]] = []
    for title, model in SECTIONS.items():
        rows = []
        for key, field in model.model_fields.items():
            inherited = [
                base.model_fields[key] for base in listed if issubclass(model, base) and key in base.model_fields
            ]
            if key in _NOT_FOR_USERS or (inherited and (key == "kind" or default(inherited[-1]) == default(field))):
                continue
            options = choices(field.annotation)
            options = f" One of {', '.join(f'`{each}`' for each in options)}." if options[1:] else ""
            rows.append((f"`{key}`", default(field), comment(model, key) + options))
        listed.append(model)
        yield f"## {title}"
        if title.startswith("`kind") and model.__doc__:
            yield model.__doc__
        yield table(["Key", "Default", "Meaning"], rows)
    fields = {field: names for field, names in USUAL_NAMES.items() if field in sources.Columns.model_fields}
    yield "## Column names"
    yield "Each field of a [table](data.md#columns) is found under these names, in any case and punctuation."
    yield "Behaviours, goals, runs and times have [rules of their own](data.md#times)."
    yield table(["Field", "Found as"], ((f"`{field}`", names.replace(" ", ", ")) for field, names in fields.items()))


def presets() -> Iterator[str]:
    yield "# Presets"
    yield "Name any of these under `metrics`, or with `--metric` or `--judge`. [Judges](judges.md) has their limits."
    yield "## With a model"
    yield table(
        ["Preset", "What it is", "Default model", "Threshold", "Prompt"],
        (
            (
                f"`{name}`",
                p.description,
                p.model or "",
                p.threshold or "",
                _PROMPTS[p.wording] if p.kind == "judge" else "",
            )
            for name, p in PRESETS.items()
        ),
    )
    yield "## The others"
    others = {name: text for each in KINDS.all() for name, text in each.presets.items() if name not in PRESETS}
    yield table(["Preset", "What it is"], ((f"`{name}`", text) for name, text in others.items()))


def commands() -> Iterator[str]:
    yield "# Commands"
    yield app.info.epilog
    yield table(["Variable", "Meaning"], ((f"`{name}`", text) for name, text in _VARIABLES.items()))
    for name, command in get_command(app).commands.items():
        yield f"## {name}"
        yield command.help
        rows = []
        for each in command.params:
            usage = re.sub(r"^([^-]\S*) .*", lambda found: found[1].upper(), each.get_help_record(Context(command))[0])
            rows.append((f"`{usage}`", each.help or ""))
        yield table(["Argument", "Meaning"], rows)


def tables() -> Iterator[str]:
    shared = dict(re.findall(r"{% docs (\w+) %}(.*?){% enddocs %}", (DBT_FOLDER / "models/columns.md").read_text()))
    marts = [
        model
        for file in (DBT_FOLDER / "models/marts").glob("*/_models.yml")
        for model in yaml.safe_load(file.read_text())["models"]
    ]
    marts.sort(key=lambda model: model["name"])

    def described(entry: dict) -> str:
        return " ".join(re.sub(r"{{ doc\('(\w+)'\) }}", lambda found: shared[found[1]], entry["description"]).split())

    yield "# Tables"
    yield "[Words and tables](words.md#which-table-answers-which-question) says where to start."
    yield ", ".join(f"[`{model['name']}`](#{model['name']})" for model in marts)
    for model in marts:
        yield f"## {model['name']}"
        yield described(model)
        yield table(["Column", "Meaning"], ((f"`{each['name']}`", described(each)) for each in model["columns"]))


def pages() -> dict[Path, str]:
    note = "<!-- Written by docs/generate.py. Edit the source, and run `make docs`. -->"
    return {
        Path(__file__).with_name(f"{page.__name__}.md"): "\n\n".join([note, *page()]) + "\n"
        for page in (commands, configuration, presets, tables)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
