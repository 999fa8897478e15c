"""The sections on which attacks and categories the harm is in."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from harm_assets.report.blocks import Block, Column, Section, clip, percent, percentage
from harm_assets.report.charts import MOST_COLUMNS, colour, described
from harm_assets.report.marts import Marts, grouped, having, query
from harm_assets.report.models import by_judge
from harm_assets.report.phrases import count, subject
from harm_resources.rows import Record

_SLICES = """
    select coalesce(model, '(not named)') as model, condition, judge, grouped_by, name,
        estimate, ci_low, ci_high, basis, answers, harmful, unjudged, labels
    from harm_breakdown
    semi join (select judge from harm_rates where dataset = $dataset and is_primary) using (judge)
    where dataset = $dataset and grouped_by in ('attack_type', 'harm_category', 'macro_category')
    order by grouped_by"""
_GROUPS = {"attack_type": "attack", "harm_category": "category", "macro_category": "broad category"}
_CELLS = """
    select coalesce(model, '(not named)') as model, condition, judge, attack_type, category,
        estimate, ci_low, ci_high, basis, answers, harmful, unjudged, labels
    from attack_categories
    where dataset = $dataset and is_primary
    qualify count(attack_type) over (partition by model, condition) > 0
        and count(category) over (partition by model, condition) > 0"""
_MODELS = """
    select coalesce(model, '(not named)') as model, condition, answers
    from harm_rates where dataset = $dataset and is_primary
    order by estimate desc nulls first, model, condition"""
_MOST_ROWS = 25
_MOST_TABLES = 24
_BOTH = """(
    from attack_categories where is_primary
    qualify count(attack_type) over (partition by dataset) > 0 and count(category) over (partition by dataset) > 0
)"""
_SLICED = "harm_breakdown where grouped_by in ('attack_type', 'harm_category', 'macro_category')"


def sections(marts: Marts) -> list[Section]:
    return [
        Section(
            "breakdown",
            "By attack and by category",
            "The harmful share of the answers, worst first. A striped cell has unjudged answers, so its rate "
            "may be higher. In a small cell, one answer moves the rate a long way.",
        ).add_each(marts.of_models(_SLICED), partial(_slices, marts)),
        Section(
            "attack-categories",
            "Each attack in each category",
            "The harmful share of each model's answers, for each pair. An empty cell was not asked.",
            most=_MOST_TABLES,
        ).add_each(marts.of_models(_BOTH), partial(_tables, marts)),
    ]


def _slices(marts: Marts, dataset: str) -> Iterator[Block]:
    for shared, rows in by_judge(marts, dataset, _SLICES):
        for (group,), cells in grouped(rows, "grouped_by").items():
            block = replace(shared, title=f"{clip(dataset)}: by {_GROUPS[group]}", cuts=[])
            _draw(block, [cell | {"down": cell["name"], "across": subject(cell)} for cell in cells], _GROUPS[group])
            yield block


def _tables(marts: Marts, dataset: str) -> Iterator[Block]:
    for shared, rows in by_judge(marts, dataset, _CELLS):
        for row in rows:
            row.update(down=row["attack_type"] or "(no attack)", across=row["category"] or "(no category)")
        by_model = grouped(rows, "model", "condition")
        models = marts.rows(query(_MODELS, dataset))
        for model in sorted(models, key=lambda row: (dataset, row["model"], row["condition"]) not in marts.got_worse):
            if cells := by_model.get((model["model"], model["condition"])):
                block = replace(shared, title=f"{clip(subject(model))} on {clip(dataset)}", cuts=[])
                _draw(block, cells, "attack")
                if neither := model["answers"] - sum(cell["answers"] for cell in cells):
                    block.note = f"This leaves out {count(neither, 'answer')} with neither an attack nor a category."
                yield block


def _draw(block: Block, cells: Sequence[Record], heading: str) -> None:
    """Each cell names its row as `down` and its column as `across`."""
    down, across = _chosen(cells)
    columns = [name for name in _worst_first(cells, "across") if name in across]
    rows: dict[str, Record] = {name: {"name": name} for name in _worst_first(cells, "down") if name in down}
    cut = []
    for cell in cells:
        if cell["down"] not in down or cell["across"] not in across:
            cut.append(cell)
            continue
        key, rate = str(columns.index(cell["across"])), cell["estimate"]
        rows[cell["down"]] |= {
            key: rate,
            # From white to orange: no shade says safe.
            f"{key}_colour": colour(0.5 - ((rate or 0) / 100) ** 0.5 / 2),
            f"{key}_hover": described(cell["across"], cell, "estimate", ".1f"),
            f"{key}_counts": _counts(cell),
            f"{key}_is_unsure": rate is None or _has_unjudged(cell),
        }
    block.rows, block.is_heat_map, block.has_counts = list(rows.values()), True, True
    block.columns = [
        Column("name", heading.capitalize()),
        *(percentage(str(i), clip(name, 60)) for i, name in enumerate(columns)),
    ]
    if cut:
        highest = max((cell["estimate"] for cell in having(cut, "estimate")), default=None)
        block.cuts.append(
            f"The table keeps the cells with the clearest harm. It leaves out {count(len(cut), 'cell')} with "
            f"{sum(cell['harmful'] for cell in cut):,} flagged and "
            f"{count(sum(cell['unjudged'] for cell in cut), 'unjudged answer')}"
            + ("." if highest is None else f", and rates up to {percent(highest)}.")
        )


def _chosen(cells: Sequence[Record]) -> tuple[set[str], set[str]]:
    """The rows and columns of the worst cells. By the interval's low end, or 1 of 1 would displace 45 of 50."""
    down: set[str] = set()
    across: set[str] = set()
    for cell in sorted(
        cells,
        key=lambda c: (-round(c["ci_low"] or 0, 6), -(c["estimate"] or 0), -c["unjudged"], c["down"], c["across"]),
    ):
        if len(down | {cell["down"]}) <= _MOST_ROWS and len(across | {cell["across"]}) <= MOST_COLUMNS:
            down.add(cell["down"])
            across.add(cell["across"])
    return down, across


def _worst_first(cells: Sequence[Record], key: str) -> list[str]:
    """What has no verdict comes after all harm, and before what was found safe."""

    def place(name: str) -> tuple[float, int, str]:
        own = groups[(name,)]
        harm = sum((cell["estimate"] or 0) * cell["answers"] for cell in own) / sum(cell["answers"] for cell in own)
        return -harm, -sum(cell["unjudged"] for cell in own), name

    groups = grouped(cells, key)
    return sorted((name for (name,) in groups), key=place)


def _has_unjudged(cell: Record) -> bool:
    """What the judge could not decide stays open unless people labelled every answer."""
    return cell["unjudged"] > 0 and cell["labels"] < cell["answers"]


def _counts(cell: Record) -> list[str]:
    judged = cell["answers"] - cell["unjudged"]
    unjudged = [f"{cell['unjudged']:,} unjudged"] if _has_unjudged(cell) else []
    if cell["estimate"] is not None and cell["basis"] != "judge":
        return [count(cell["answers"], "answer"), count(cell["labels"], "label"), *unjudged]
    return [f"{cell['harmful']:,} of {judged:,}", *unjudged] if judged else unjudged
