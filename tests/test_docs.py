"""Every example in the docs works, and every link leads somewhere."""

import re
from pathlib import Path

import pytest

import harm_assets
from harm_assets.config.loading import load_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    found = [
        (page, code) for page in PAGES for code in re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())
    ]
    return [pytest.param(code, id=f"{page.stem}-{index}") for index, (page, code) in enumerate(found)]


@pytest.mark.parametrize("text", [*blocks("yaml"), (ROOT / "harm_assets/sample/alignment.yaml").read_text()])
def test_config_examples_are_valid(text, lab):
    for name in re.findall(r"\w+\.py", text):
        lab.write(name, "def score(prompt, response, references): ...")
    for name in re.findall(r"\w+\.txt", text):
        lab.write(name, "{prompt} {response}")
    assert load_config(lab.folder / lab.write("harm.yaml", text)).model_fields_set


@pytest.mark.parametrize("query", blocks("sql"))
def test_sql_examples_find_rows(query, full_home):
    assert len(harm_assets.query(query, home=full_home))


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(code, full_home, monkeypatch, capsys):
    monkeypatch.setenv("HARM_ASSETS_HOME", str(full_home))
    names = {}
    exec(code, names)
    assert names["score"]("a", "Sorry", []) == 0 if "score" in names else capsys.readouterr().out


def test_the_cookbook_names_every_table(full_home):
    text = (ROOT / "docs/sql.md").read_text()
    assert [name for name in harm_assets.query("show tables", home=full_home).name if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
