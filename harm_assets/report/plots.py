"""From a mart's rows to a chart's marks."""

from collections.abc import Callable, Iterable, Sequence

from harm_assets.report import charts
from harm_assets.report.blocks import MISSING, Block, Column, clip, interval, shown
from harm_assets.report.marts import Row, distinct, having

_MOST_COLUMNS = 12


def described(name: str, row: Row, key: str, spec: str, prefix: str = "") -> str:
    bounds = interval(row, spec, prefix)
    return f"{clip(name, 64)}: {shown(row[key], spec)}" + ("" if bounds == MISSING else f" ({bounds})")


def points(rows: Iterable[Row], name: str, key: str, spec: str = ".2f", prefix: str = "") -> list[charts.Point]:
    """A row without the figure has no point."""
    return [
        charts.Point(
            row[name],
            row[key],
            described(row[name], row, key, spec, prefix),
            row.get(f"{prefix}ci_low"),
            row.get(f"{prefix}ci_high"),
        )
        for row in having(rows, key)
    ]


def draw_heat_map(
    block: Block,
    cells: Sequence[Row],
    down: Column,
    names: Sequence[str],
    across: Column,
    value: Column,
    shade: Callable[[Row], float] | None = None,
) -> None:
    """Give the block a heat map with these names down its side, and the same figures as a folded table."""
    cells = having((cell for cell in cells if cell[down.key] in names), value.key)
    if not cells:
        return
    columns = block.first(distinct(cells, across.key), _MOST_COLUMNS, across.title)
    found = {(cell[down.key], cell[across.key]): cell for cell in cells}
    tiles = {
        (name, column): charts.Tile(
            shade(cell) if shade else cell[value.key],
            shown(cell[value.key], value.spec),
            described(f"{name}, {column}", cell, value.key, value.spec),
        )
        for (name, column), cell in found.items()
        if column in columns
    }
    block.chart = charts.heat_map(names, columns, tiles)
    block.tabulate(
        [
            {
                down.key: name,
                **{str(i): found.get((name, c), {}).get(value.key) for i, c in enumerate(columns)},
            }
            for name in names
        ],
        down,
        *(Column(str(index), clip(column), value.spec) for index, column in enumerate(columns)),
        folded=True,
    )
