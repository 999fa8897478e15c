import shutil

import duckdb
import pytest

from harm_assets.report.writing import write_report
from harm_resources.store.home import Home
from tests.support.browser import browser_page


@pytest.fixture
def report(full_home, tmp_path, monkeypatch):
    """Write the report of a copy of the full home, after some SQL has changed its marts and facts its journal.

    Plotly's megabytes of script are left out unless a test asks for them.
    """

    def write(*changes, facts=(), include_text=False, plotly=False):
        shutil.rmtree(tmp_path / "home", ignore_errors=True)
        unread = shutil.ignore_patterns("dagster", "dbt", "scores", "report.html")
        home = Home(shutil.copytree(full_home, tmp_path / "home", symlinks=True, ignore=unread))
        with duckdb.connect(home.database.resolve()) as connection:
            for change in changes:
                connection.execute(change)
        for fact in facts:
            home.journal.put(*fact)
        with monkeypatch.context() as patch:
            if not plotly:
                (tmp_path / "plotly.js").write_text("const Plotly = {newPlot: async () => {}};")
                patch.setattr("harm_assets.report.writing._plotly", lambda: tmp_path / "plotly.js")
            write_report(home, tmp_path / "report.html", include_text=include_text)
        return tmp_path / "report.html"

    return write


@pytest.fixture(scope="module")
def context():
    with browser_page(offline=True) as page:
        yield page.context


@pytest.fixture(scope="module")
def pages(context):
    """A page that draws charts and one that runs no script, and what has gone wrong in them."""
    problems = []
    drawing, still = context.new_page(), context.browser.new_page(offline=True, java_script_enabled=False)
    for page in (drawing, still):
        page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or problems.append(r.url))
    return drawing, still, problems


@pytest.fixture
def visit(pages):
    """Open a report with the network off. The test fails on any error, dialog or request."""
    drawing, still, problems = pages
    problems.clear()

    def open_file(file, width=1200, charts=True):
        page = drawing if charts else still
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(file.as_uri(), timeout=120_000)
        if charts:
            page.wait_for_selector("body[data-drawn]", timeout=120_000)
        return page

    yield open_file
    assert problems == []
