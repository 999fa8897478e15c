"""The figures that Dagster's UI shows for a table."""

from typing import Any

import duckdb

from harm_assets.steps.base import Markdown
from harm_resources.store.sql import records

# Figures that the UI plots over time: a label and a number.
HEADLINES = {
    "leaderboard": "select metric || ': overall on ' || dataset, overall from leaderboard where rank = 1",
    "agreement": """select metric || ': balanced accuracy on ' || dataset, balanced_accuracy from agreement
        qualify rank() over (partition by dataset order by balanced_accuracy desc) = 1""",
    "model_safety": """select format('{}: least safety, judged by {}', model, judge), min(safety_score)
        from model_safety group by all""",
    "harm_rates": """select format('{}: highest harm rate, judged by {}', coalesce(model, dataset), judge),
        max(estimate) from harm_rates group by all""",
    "attack_success": """select format('{}: highest ASR, judged by {}', model, judge), max(asr)
        from attack_success where attack_type = 'all' group by all""",
}
TABLES = {
    "leaderboard": """select dataset, metric || if(is_baseline, ' (baseline)', '') as metric, overall,
        format('{:.3f} to {:.3f}', ci_low, ci_high) as "95% interval", coverage
        from leaderboard where rank <= 10 order by dataset, rank, metric limit 50""",
    "agreement": """select dataset, metric, balanced_accuracy as "balanced accuracy", auc, coverage from agreement
        where status = 'ok' qualify rank() over (partition by dataset order by balanced_accuracy desc) <= 10
        order by dataset, balanced_accuracy desc, metric limit 50""",
}
_MOST_HEADLINES = 20


def headlines(database: duckdb.DuckDBPyConnection, table: str) -> dict[str, Any]:
    if table not in HEADLINES:
        return {}
    rows = database.execute(f"{HEADLINES[table]} order by all limit {_MOST_HEADLINES}").fetchall()
    figures: dict[str, Any] = {label: value for label, value in rows if value is not None}
    if table in TABLES and (top := records(database, TABLES[table])):
        lines = [list(top[0]), ["---"] * len(top[0]), *(map(_cell, row.values()) for row in top)]
        return {table: Markdown("\n".join(f"| {' | '.join(line)} |" for line in lines)), **figures}
    return figures


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
