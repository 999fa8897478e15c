"""The HTML report: one file that works offline, built from the published marts."""

from pathlib import Path

from harm_assets.report import changes, examples, metrics, models, trade_offs
from harm_assets.report.answer import caveats, findings
from harm_assets.report.marts import Marts
from harm_assets.report.page import render
from harm_resources.files import atomic
from harm_resources.home import Home
from harm_resources.store import warehouse

__all__ = ["write_report"]


def write_report(home: Home, out: Path, *, include_text: bool = False) -> None:
    """The file holds prompts, responses and judges' replies only if `include_text` is set."""
    with warehouse.read(home) as connection:
        marts = Marts(connection)
        sections = [
            *metrics.sections(marts),
            changes.section(marts),
            *models.sections(marts),
            trade_offs.section(marts),
        ]
        if include_text:
            sections.append(examples.section(marts))
        html = render(findings(marts), caveats(marts), [s for s in sections if s.blocks], include_text)
    with atomic(out) as temporary:
        temporary.write_text(html, encoding="utf-8", newline="\n")
