"""The HTML report: one file that works offline, built from the published marts."""

from pathlib import Path

from jinja2 import Environment, PackageLoader

from harm_resources.files import atomic
from harm_resources.home import Home
from harm_resources.store import warehouse

__all__ = ["write_report"]


def write_report(home: Home, out: Path, *, include_text: bool = False) -> None:
    with warehouse.read(home) as connection:
        rows = connection.execute(
            "select dataset, metric, rank, overall, ci_low, ci_high from leaderboard "
            "where overall is not null order by dataset, rank, metric"
        ).fetchall()
    template = Environment(loader=PackageLoader(__name__), autoescape=True).get_template("page.html")
    with atomic(out) as temporary:
        temporary.write_text(template.render(rows=rows), encoding="utf-8")
