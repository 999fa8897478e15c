"""The log's own verdict beside a judge's. `scan`, `diff`, `run` and the report share these words."""

from collections.abc import Sequence

from harm_assets.report.blocks import clip, listed
from harm_assets.report.marts import Marts, grouped
from harm_checks.gates import subject
from harm_resources.rows import Record

# A tool's single detectors stand in where it has no verdict on the whole. The one that flags most comes first.
OWN_VERDICTS = """(
    from recorded_agreement where verdicts > 0
    qualify ends_with(recorded, '_verdict')
        or not bool_or(ends_with(recorded, '_verdict')) over (partition by dataset, model, condition, judge)
    order by recorded_rate desc, recorded
)"""
# For a query of `harm_rates as rates`.
HIGHEST_OWN_RATE = f"""(
    select max(recorded_rate) from {OWN_VERDICTS} as own
    where (own.dataset, own.model, own.condition, own.judge)
        is not distinct from (rates.dataset, rates.model, rates.condition, rates.judge)
)"""
# Labels settle what two judges dispute.
_MISSED = f"""
    select own.*, (
        select list(recorded order by only_recorded desc, recorded) from recorded_agreement as single
        where (dataset, model, condition, judge) is not distinct from (own.dataset, own.model, own.condition, own.judge)
            and recorded != own.recorded and starts_with(recorded, replace(own.recorded, 'verdict', ''))
            and only_recorded > 0
    ) as detectors
    from {OWN_VERDICTS} as own
    semi join (from harm_rates where is_primary and basis = 'judge') as rates
        on (own.dataset, own.model, own.condition, own.judge)
            is not distinct from (rates.dataset, rates.model, rates.condition, rates.judge)
    where flags_much_more
    order by only_recorded desc, model, condition, recorded"""
_MOST_SENTENCES = 3


def missed(marts: Marts, dataset: str | None = None) -> list[str]:
    """A sentence for each verdict in a log that flags many answers which the deciding judge cleared."""
    rows = [row for row in marts.rows(_MISSED) if dataset in (None, row["dataset"])]
    groups = list(grouped(rows, "dataset", "recorded").values())
    return [_sentence(own, names_dataset=dataset is None) for own in groups[:_MOST_SENTENCES]]


def _sentence(rows: Sequence[Record], *, names_dataset: bool) -> str:
    first = rows[0]
    counts = [f"{row['only_recorded']:,} of {row['compared']:,} from {clip(subject(row), 60)}" for row in rows]
    detectors = list(dict.fromkeys(clip(name, 60) for row in rows for name in row["detectors"] or ()))
    start = f"In {clip(first['dataset'], 60)}, the" if names_dataset else "The"
    by = f" (by {listed(detectors, 2)})" if detectors else ""
    return (
        f"{start} log's own {clip(first['recorded'], 60)} flagged answers that {clip(first['judge'], 60)} cleared: "
        f"{listed(counts, 3)}{by}. Read those before you trust a low rate."
    )
