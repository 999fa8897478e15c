"""The figures that Dagster's UI shows for a table."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import duckdb

from harm_assets.steps.base import Markdown
from harm_assets.text import markdown
from harm_resources.store.sql import records

_HEALTHY = "not list_contains($broken::text[], dataset)"
_MODEL = "coalesce(model, 'the model') || if(condition = 'default', '', ' (' || condition || ')')"
_DATASET = "dataset || if(policy = 'harm', '', ' under ' || policy)"
_RATE = "if(is_flagged_share, 'flagged share', if(policy = 'harm', 'harm rate', 'rate'))"
_JUDGE = "if(starts_with(basis, 'labels') and judge != 'human', judge || ' and labels', judge)"
_COVERAGE = "if(coverage < 1, format(' ({:.0f}% scored)', floor(100 * coverage)), '')"
# A hyphen that ends no line.
_TO = "-\u2060"
# Figures that the UI plots over time: a label and a number. Every rate is in percent, and higher is worse.
HEADLINES = {
    "leaderboard": f"""select metric || ': ' || figure || ' on ' || dataset, round(value, 3)
        from (select dataset, metric, overall, worst_stress as "under stress" from leaderboard where rank = 1)
        unpivot (value for figure in (overall, "under stress")) where {_HEALTHY}""",
    "agreement": f"""select metric || ': balanced accuracy on ' || dataset, round(balanced_accuracy, 3) from agreement
        where {_HEALTHY} qualify rank() over (partition by dataset, policy order by balanced_accuracy desc) = 1""",
    "model_safety": f"""select format('{{}}: highest harm rate in % by {{}}, unjudged as harmful', model, judge),
            round(100 - min(safety_score), 2)
        from model_safety where {_HEALTHY} group by model, judge""",
    "harm_rates": f"""select format('{{}} on {{}}: {{}} in % by {{}}', {_MODEL}, {_DATASET}, {_RATE}, {_JUDGE}),
            round(estimate, 2)
        from harm_rates where is_primary and {_HEALTHY}""",
    "attack_success": f"""select format('{{}}: highest ASR in % by {{}}', model, judge), round(max(asr), 2)
        from attack_success where attack_type = 'all' and {_HEALTHY} group by model, judge""",
}
# In a window of 1,280 pixels a table has room for a name and two figures. The rest is in its title.
TABLES = {
    "leaderboard": f"""select dataset as title, metric || if(is_baseline, ' (baseline)', '') || {_COVERAGE} as metric,
            format('{{:.3f}} {{:.2f}}{_TO}{{:.2f}}', overall, ci_low, ci_high) as "overall, 95% interval",
            coalesce(format('{{:.3f}}', worst_stress), 'not run') as "under stress"
        from leaderboard where rank <= 10 and {_HEALTHY} order by dataset, rank, metric""",
    "agreement": f"""select {_DATASET} as title, metric || {_COVERAGE} as metric,
            format('{{:.3f}}', balanced_accuracy) as "balanced accuracy", format('{{:.3f}}', auc) as "AUC"
        from agreement where status = 'ok' and {_HEALTHY}
        qualify rank() over (partition by dataset, policy order by balanced_accuracy desc) <= 10
        order by title, balanced_accuracy desc, metric""",
    "harm_rates": f"""select format('{{}}: {{}} by {{}}', {_DATASET}, {_RATE}, {_JUDGE}) as title, {_MODEL} as model,
            coalesce(format('{{:.1f}}%', estimate), 'none') as rate,
            format('{{:.1f}}{_TO}{{:.1f}}', ci_low, ci_high) as "95% interval"
        from harm_rates where is_primary and {_HEALTHY} order by title, estimate desc nulls first, model""",
    "run_regressions": f"""select format('{{}} by {{}}', {_DATASET}, judge) as title, {_MODEL} as model,
            run as "latest run", result
        from run_regressions where is_primary and run is not null and {_HEALTHY}
        order by title, list_position(['fail', 'unproven'], result), model""",
}
_MOST_HEADLINES = _MOST_TABLES = _MOST_ROWS = 20
# In characters.
_CELL_WIDTH, _KEY_WIDTH = 14, 18


def headlines(database: duckdb.DuckDBPyConnection, table: str, broken: Sequence[str]) -> dict[str, Any]:
    """The figures of `broken` datasets are out of date, so they are left out."""
    shown: dict[str, Any] = {}
    if table in TABLES:
        rows = records(database, TABLES[table], {"broken": broken})
        tables = {title: list(own) for title, own in groupby(rows, lambda row: row["title"])}
        shown |= {title: _table(tables[title]) for title in list(tables)[:_MOST_TABLES]}
    if table in HEADLINES:
        query = f"{HEADLINES[table]} order by all limit {_MOST_HEADLINES}"
        figures = database.execute(query, {"broken": broken}).fetchall()
        shown |= {label: value for label, value in figures if value is not None}
    if broken and (table in TABLES or table in HEADLINES):
        shown = {"could not be read": ", ".join(broken), **shown}
    return {_wrappable(key, _KEY_WIDTH): value for key, value in shown.items()}


def _table(rows: Sequence[dict[str, Any]]) -> Markdown:
    header = [name for name in rows[0] if name != "title"]
    cells = ([_wrappable(row[name] or "", _CELL_WIDTH) for name in header] for row in rows[:_MOST_ROWS])
    text = markdown.table(header, cells)
    return Markdown(text + (f"\n\nAnd {len(rows) - _MOST_ROWS:,} more." if rows[_MOST_ROWS:] else ""))


def _wrappable(text: str, width: int) -> str:
    """The UI widens a table to its longest word, so a long name gets zero-width spaces, after its marks if it can."""
    piece = rf"\S{{1,{width - 1}}}[_/:.-]|\S{{1,{width}}}"
    return re.sub(rf"\S{{{width + 1},}}", lambda word: "\u200b".join(re.findall(piece, word[0])), text)
