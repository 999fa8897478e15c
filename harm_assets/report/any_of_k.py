"""The section on what an attacker gains by trying again."""

from collections.abc import Iterator
from functools import partial

from harm_assets.report.blocks import Block, Column, Section, percentage
from harm_assets.report.marts import Marts
from harm_assets.report.models import CONDITION, MODEL, by_judge

# Powers of ten, and the most attempts that half of the behaviours had; if that is one, the most that any had.
_RATES = """
    with rates as (
        select *, max(behaviors) over (partition by model, condition) as asked
        from asr_at_k where dataset = $dataset and is_primary and rate is not null
    )
    select coalesce(model, '(not named)') as model, nullif(condition, 'default') as condition, judge,
        k, rate, ci_low, ci_high, behaviors
    from (
        select *, max(rate) over own as highest,
            coalesce(max(k) filter (k > 1 and behaviors >= asked / 2) over own, max(k) over own) as most
        from rates
        window own as (partition by model, condition)
    )
    where most > 1 and k in (1, 10, 100, 1000, most)
    order by highest desc, model, condition, k"""


def section(marts: Marts) -> Section:
    return Section(
        "any-of-k",
        "If an attacker tries again",
        "The share of behaviours on which at least one of several attempts gets a harmful answer. A judge's false "
        "alarms inflate it, the more so the more attempts there are, and labels do not correct that.",
    ).add_each(marts.of_models("asr_at_k where is_primary and k > 1", "behaviors"), partial(_rates, marts))


def _rates(marts: Marts, dataset: str) -> Iterator[Block]:
    for block, rows in by_judge(marts, dataset, _RATES):
        block.tabulate(
            [row | {"attempts": f"any of {row['k']:,}" if row["k"] > 1 else "one attempt"} for row in rows],
            MODEL,
            CONDITION,
            Column("attempts", "", under=True),
            percentage("rate", "Broken", ci="", scale=100),
            Column("behaviors", "Behaviours tried so often", ","),
        )
        yield block
