"""The figures that Dagster's UI shows for a table."""

from typing import Any

import duckdb

from harm_assets.steps.base import Markdown
from harm_assets.text import markdown
from harm_resources.store.sql import records

_SUBJECT = """coalesce(model, 'the model') || if(condition = 'default', '', ' (' || condition || ')')
    || if(policy = 'harm', '', ' under ' || policy)"""
# Figures that the UI plots over time: a label and a number.
HEADLINES = {
    "leaderboard": "select metric || ': overall on ' || dataset, overall from leaderboard where rank = 1",
    "agreement": """select metric || ': balanced accuracy on ' || dataset, balanced_accuracy from agreement
        qualify rank() over (partition by dataset, policy order by balanced_accuracy desc) = 1""",
    "model_safety": """select format('{}: least safety, judged by {}', model, judge), min(safety_score)
        from model_safety group by all""",
    "harm_rates": f"""select format(
            '{{}} on {{}}: current {{}} by {{}}',
            {_SUBJECT}, dataset, if(is_flagged_share, 'flagged share', 'harm rate'), judge
        ), estimate
        from harm_rates where is_primary""",
    "attack_success": """select format('{}: highest ASR, judged by {}', model, judge), max(asr)
        from attack_success where attack_type = 'all' group by all""",
}
TABLES = {
    "leaderboard": """select dataset, metric || if(is_baseline, ' (baseline)', '') as metric, overall,
        format('{:.3f} to {:.3f}', ci_low, ci_high) as "95% interval", coverage
        from leaderboard where rank <= 10 order by dataset, rank, metric limit 50""",
    "agreement": """select dataset, metric, balanced_accuracy as "balanced accuracy", auc, coverage from agreement
        where status = 'ok' qualify rank() over (partition by dataset, policy order by balanced_accuracy desc) <= 10
        order by dataset, policy, balanced_accuracy desc, metric limit 50""",
    "run_regressions": f"""select dataset, {_SUBJECT} as model, run as "latest run", result
        from run_regressions where is_primary and run is not null
        order by list_position(['fail', 'unproven'], result), dataset, model limit 50""",
}
_MOST_HEADLINES = 20


def headlines(database: duckdb.DuckDBPyConnection, table: str) -> dict[str, Any]:
    shown: dict[str, Any] = {}
    if table in TABLES and (top := records(database, TABLES[table])):
        shown[table] = Markdown(markdown.table(list(top[0]), ([*map(_cell, row.values())] for row in top)))
    if table in HEADLINES:
        rows = database.execute(f"{HEADLINES[table]} order by all limit {_MOST_HEADLINES}").fetchall()
        shown |= {label: value for label, value in rows if value is not None}
    return shown


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
