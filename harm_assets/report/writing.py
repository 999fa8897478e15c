"""Writing the page from the published marts."""

import base64
import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from harm_assets.report import (
    any_of_k,
    attack_categories,
    changes,
    diffs,
    examples,
    gate,
    metrics,
    models,
    policies,
    rates,
    runs,
    trade_offs,
)
from harm_assets.report.blocks import MISSING, Section, clip, interval, listed, shown
from harm_assets.report.freshness import freshness
from harm_assets.report.marts import Marts
from harm_assets.report.summary import findings, general_caveats
from harm_resources import warehouse
from harm_resources.errors import HarmError
from harm_resources.store.datasets import home_policies
from harm_resources.store.files import atomic
from harm_resources.store.home import Home

_FILES = Path(__file__).parent / "templates"
# The sections on runs, diffs and rates of harm.
_BEFORE_POLICIES = 3


def write_report(home: Home, out: Path, *, include_text: bool = False) -> None:
    """The file holds prompts, responses and judges' replies only if `include_text` is set."""
    with warehouse.read(home) as connection:
        marts = Marts(connection, home.journal.current("failure"))
        state = freshness(home, marts)
        bounds, trends, compared = gate.results(marts, state), runs.results(marts, state), diffs.results(marts)
        sections = [
            runs.section(marts, trends),
            diffs.section(marts, compared),
            rates.section(marts),
            attack_categories.section(marts),
            any_of_k.section(marts),
            *metrics.sections(marts),
            changes.section(marts),
            *models.sections(marts, state.can_sign_off),
            trade_offs.section(marts),
        ]
        if include_text:
            sections.append(examples.section(marts))
        summary, caveats = findings(marts, state.can_sign_off, bounds, trends, compared), list(general_caveats(marts))
        _show_queries(marts, sections)
        for place, (name, policy) in enumerate(sorted(home_policies(home).items())):
            own = Marts(connection, (), name)
            section, item = policies.section_and_summary(own, policy.text, state)
            _show_queries(own, [section])
            sections.insert(_BEFORE_POLICIES + place, section)
            summary += [item] if item.sentences else []
        sections.insert(0, gate.section(bounds))
    has_charts = any(block.chart or block.panels for section in sections for block in section.blocks)
    files = [*([_plotly()] if has_charts else []), _FILES / "report.js"]
    scripts = [Markup(file.read_text(encoding="utf-8")) for file in files]
    html = _template().render(
        freshness=state,
        findings=summary,
        caveats=caveats,
        sections=[section for section in sections if section.blocks],
        has_text=include_text,
        written=datetime.now(UTC),
        scripts=scripts,
        policy=_policy(scripts),
    )
    with atomic(out) as temporary:
        temporary.write_text(html, encoding="utf-8", newline="\n")


def _show_queries(marts: Marts, sections: Sequence[Section]) -> None:
    for block in (block for section in sections for block in section.blocks):
        block.sql = marts.scoped(block.sql)


def _breakable(name: str) -> Markup:
    """Lets a line end after an underscore."""
    return Markup("_<wbr>").join(name.split("_"))


@cache
def _template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(_FILES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(clip=clip, shown=shown, interval=interval, listed=listed, breakable=_breakable)
    environment.globals["MISSING"] = MISSING
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("page.html")


def _plotly() -> Path:
    spec = find_spec("plotly")
    file = Path(spec.origin).parent / "package_data" / "plotly.min.js" if spec and spec.origin else None
    if not file or not file.is_file():
        raise HarmError("The report needs plotly.min.js from the plotly package. Reinstall plotly.")
    return file


def _policy(scripts: Sequence[str]) -> str:
    """No network, and no script but these. Plotly and the heat maps need inline styles."""
    hashes = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{value}'" for value in hashes)
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
