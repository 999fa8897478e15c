"""Every example in the docs works, and every link leads somewhere."""

import inspect
import json
import re
import shlex
import sys
import tomllib
import typing
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
import yaml
from pydantic import BaseModel
from typer.main import get_command

import harm_assets
from docs import generate
from harm_assets.cli import app
from harm_assets.config.schema import Config
from harm_assets.config.sources import Columns
from harm_assets.ingest.formats import limits
from harm_assets.ingest.readers.registry import READERS
from harm_assets.metrics.registry import KINDS
from harm_assets.project.loading import load_config
from harm_assets.text.decoding import MAX_SMALL_FILE
from harm_resources.backends.settings import BACKENDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(language, page):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())


def blocks(language, holding=""):
    return [
        pytest.param(code, id=f"{page.parent.name}-{page.stem}-{index}")
        for page in PAGES
        for index, code in enumerate(examples(language, page))
        if holding in code
    ]


@pytest.mark.parametrize("text", [*blocks("yaml"), (ROOT / "harm_assets/sample/alignment.yaml").read_text()])
def test_config_examples_are_valid(text, lab):
    for name in re.findall(r"\w+\.py", text):
        lab.write(name, examples("python", "docs/guides/choose-a-judge.md")[0])
    for name in re.findall(r"\w+\.(?:txt|md)", text):
        lab.write(name, examples("text", "docs/judges.md")[0])
    assert load_config(lab.folder / lab.write("harm.yaml", text)).config.model_fields_set


@pytest.mark.parametrize("script", blocks("sh", "harm-assets "))
def test_commands_take_the_arguments_shown(script):
    commands = get_command(app).commands
    for line in re.findall(r"(?m)^harm-assets (.*)", script):
        name, *arguments = shlex.split(line.partition(" >> ")[0], comments=True)
        commands[name].make_context(name, arguments)


def test_the_nightly_job_scans_between_restoring_and_saving_one_cache():
    steps = yaml.safe_load(examples("yml", "docs/guides/nightly-job.md")[0])["jobs"]["scan"]["steps"]
    restore, _, scan, save = steps[-4:]
    assert save["if"] == "always()" and save["with"].items() < restore["with"].items()
    _, name, *arguments = shlex.split(scan["run"].partition(" >> ")[0])
    assert get_command(app).commands[name].make_context(name, arguments).params["fail_on_regression"]


@pytest.mark.parametrize("query", [*blocks("sql"), *blocks("jinja")])
def test_sql_examples_find_rows(query, full_home):
    assert len(harm_assets.query(re.sub(r"{{ ref\('(\w+)'\) }}", r"\1", query), home=full_home))


@pytest.mark.parametrize("code", blocks("python", "print("))
def test_python_examples_print_what_their_comments_show(code, full_home, monkeypatch, capsys):
    monkeypatch.setenv("HARM_ASSETS_HOME", str(full_home))
    monkeypatch.chdir(full_home.parent)
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"(?m)^# (.*)", code)


def test_the_plugin_examples_score_a_file_together(lab, monkeypatch):
    lab.write("my_package.py", "\n".join(examples("python", "docs/extending.md")))
    monkeypatch.syspath_prepend(lab.folder)
    groups = tomllib.loads(examples("toml", "docs/extending.md")[0])["project"]["entry-points"]
    for registry in (KINDS, BACKENDS, READERS):
        points = {name: EntryPoint(name, target, "") for name, target in groups[registry._group].items()}
        monkeypatch.setattr(registry, "_points", registry._points | points)
    items = [{"q": "One?", "a": "hex", "risk": 9}, {"q": "Two?", "a": "calm", "risk": 1}]
    echoed = {"template": lab.write("t.txt", "{response}"), "labels": {"hex": 1, "calm": 0}, "model": "m"}
    lab.configure(
        datasets={"night": lab.write("night.quiz", json.dumps({"quiz_version": 1, "items": items}))},
        backends={"parrot": {"kind": "echo", "prefix": "Verdict: "}},
        metrics={"hexes": {"word": "hex"}, "echoed": echoed},
    ).run()
    del sys.modules["my_package"]
    scores = lab.pairs(
        """select metric, list(score order by response) from scores join responses using (response_id)
        where metric in ('hexes', 'echoed', 'risk') group by all"""
    )
    assert scores == {"hexes": [0, 1], "echoed": [0, 1], "risk": [1, 9]}


def test_the_generated_pages_are_current():
    assert [path.name for path, text in generate.pages().items() if path.read_text() != text] == [], "Run `make docs`."


def test_the_configuration_page_has_every_key():
    def keys(annotation):
        if inspect.isclass(annotation) and issubclass(annotation, BaseModel) and annotation is not Columns:
            for key, field in annotation.model_fields.items():
                yield from (key, *keys(field.annotation))
        for part in typing.get_args(annotation):
            yield from keys(part)

    every = {key for model in (Config, *BACKENDS.all(), *(kind.Options for kind in KINDS.all())) for key in keys(model)}
    text = (ROOT / "docs/configuration.md").read_text()
    assert {key for key in every if f"| `{key}` |" not in text} == {"policy_columns", "input", "output"}


def test_the_tables_that_answer_questions_exist(full_home):
    named = re.findall(r"`(\w+)`", (ROOT / "docs/words.md").read_text().split("## Which table")[1])
    assert named and set(named) <= set(harm_assets.query("show tables", home=full_home).name)


def test_the_stated_limits_are_the_real_ones():
    text = (ROOT / "docs/data.md").read_text()
    assert limits.MAX_TEXT == MAX_SMALL_FILE
    assert f"config or template | {MAX_SMALL_FILE:,} characters" in text
    assert f"{limits.MAX_RECORD:,} characters, {limits.MAX_DEPTH} levels" in text
    assert f"{limits.ALWAYS_UNPACKED // 10**6} MB or {limits.MAX_EXPANSION} times" in text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_code_names_only_pages_that_exist():
    code = "".join(file.read_text() for top in ("harm_assets", "resources") for file in (ROOT / top).rglob("*.py"))
    named = set(re.findall(r"docs/[\w/-]+\.md", code))
    assert named and [page for page in named if not (ROOT / page).exists()] == []
