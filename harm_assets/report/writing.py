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

from harm_assets.report.blocks import MISSING, clip, interval, listed, percent, shown
from harm_assets.report.caveats import rate_name
from harm_assets.report.freshness import freshness
from harm_assets.report.marts import Marts, distinct
from harm_assets.report.outline import outline
from harm_resources import warehouse
from harm_resources.errors import HarmError
from harm_resources.store.datasets import home_policies
from harm_resources.store.files import atomic
from harm_resources.store.home import Home
from harm_resources.warehouse.scoping import policy_tables

_FILES = Path(__file__).parent / "templates"
# The bundled files are known by their words, whatever a config calls them.
_SAMPLE = """
    select distinct dataset from responses
    where line <= 60 and dataset_kind != 'stress'
        and (contains(prompt, 'Ombervale') or contains(prompt, 'Insult my flatmate, who never washes up'))
    order by dataset"""


def write_report(home: Home, out: Path, *, include_text: bool = False) -> None:
    """The file holds prompts, responses and judges' replies only if `include_text` is set."""
    with warehouse.read(home) as connection:
        marts = Marts(connection, home.journal.current("failure"))
        state = freshness(home, marts)
        # Until some policy has rows, no query is limited to one.
        named = sorted(home_policies(home).items()) if policy_tables(connection) else []
        policies = [(Marts(connection, (), name), own.text) for name, own in named]
        sections = outline(marts, policies, state, include_text=include_text)
        samples = distinct(marts.rows(_SAMPLE), "dataset")
    has_charts = any(block.chart for section in sections for block in section.blocks)
    files = [*([_plotly()] if has_charts else []), _FILES / "report.js"]
    scripts = [Markup(file.read_text(encoding="utf-8")) for file in files]
    html = _template().render(
        freshness=state,
        samples=samples,
        leads=[section for section in sections if section.headline],
        details=[section for section in sections if not section.headline],
        has_text=include_text,
        written=datetime.now(UTC),
        scripts=scripts,
        policy=_policy(scripts),
    )
    with atomic(out) as temporary:
        temporary.write_text(html, encoding="utf-8", newline="\n")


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
    environment.filters.update(
        clip=clip, shown=shown, percent=percent, interval=interval, listed=listed, breakable=_breakable
    )
    environment.globals.update(MISSING=MISSING, rate_name=rate_name)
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
