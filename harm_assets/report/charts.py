"""Heat maps, and Plotly figures as plain JSON: importing Plotly's classes would cost more than the whole report."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from harm_assets.report.blocks import MISSING, Block, Column, clip, interval, shown
from harm_assets.report.marts import distinct, having
from harm_resources.rows import Record

Figure = dict[str, Any]

# Okabe and Ito's palette. Each series also has its own symbol.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#888888", "#0072b2")
_SYMBOLS = (
    "circle",
    "diamond",
    "square",
    "triangle-up",
    "x",
    "triangle-down",
    "star",
    "cross",
    "circle-open",
)
_GLYPHS = "●◆■▲✖▼★✚○"
MOST_SERIES = 8
_INK = "#1c2430"
_GRID = "#e3e6ea"
_LABEL = 26
MOST_COLUMNS = 12
# From orange to blue, and light enough for dark figures on every shade.
_LOW_TO_HIGH = ("e8873a", "f6c690", "f5f3ef", "b4d4ec", "5fa5db")


class Point(NamedTuple):
    name: str
    value: float
    hover: str
    low: float | None = None
    high: float | None = None
    # For scatter plots and lines.
    x: float = 0
    labelled: bool = True


def label(text: str, most: int = _LABEL) -> str:
    """A shortened label, escaped because Plotly reads some HTML in it."""
    return html.escape(clip(" ".join(text.split()), most), quote=False)


def dots(series: Mapping[str, Sequence[Point]], title: str, top: float) -> Figure:
    """A row for each name, with each series' value and interval."""
    names = list(dict.fromkeys(point.name for points in series.values() for point in points))
    traces = []
    for index, points in enumerate(series.values()):
        offset = 0.8 * ((index + 0.5) / len(series) - 0.5)
        bars = {
            "array": [None if p.high is None else p.high - p.value for p in points],
            "arrayminus": [None if p.low is None else p.value - p.low for p in points],
        }
        place = {"x": [p.value for p in points], "y": [names.index(p.name) + offset for p in points]}
        traces.append({**_trace(index, points), **place, "error_x": {**bars, "width": 0, "thickness": 1.5}})
    frame = layout(70 + len(names) * (14 + 11 * len(series)))
    frame |= {"xaxis": axis(title, range=[-0.03 * top, 1.03 * top]), "yaxis": _names(names)}
    rule = {"type": "line", "layer": "below", "line": {"color": _GRID, "width": 1}}
    between = range(1, len(names)) if len(series) > 1 else ()
    frame["shapes"] = [{**rule, "xref": "paper", "x0": 0, "x1": 1, "y0": y - 0.5, "y1": y - 0.5} for y in between]
    return {"data": traces, "layout": frame, "legend": _legend(series)}


def scatter(series: Mapping[str, Sequence[Point]], x_title: str, y_title: str, top: float, **x_axis: object) -> Figure:
    traces = [
        {
            **_trace(index, points),
            "mode": "markers+text",
            "x": [p.x for p in points],
            "y": [p.value for p in points],
            "text": [label(p.name) if p.labelled else "" for p in points],
            "textposition": "top center",
        }
        for index, points in enumerate(series.values())
    ]
    axes = {"xaxis": axis(x_title, **x_axis), "yaxis": axis(y_title, range=[-0.04 * top, 1.1 * top])}
    return {"data": traces, "layout": layout(320) | axes, "legend": _legend(series)}


def lines(series: Mapping[str, Sequence[Point]], x_title: str, y_title: str, **x_axis: object) -> Figure:
    figure = scatter(series, x_title, y_title, 1, **x_axis)
    for trace in figure["data"]:
        trace["mode"] = "lines+markers"
    figure["layout"]["height"] = 200
    return figure


def steps(series: Mapping[str, Sequence[Point]], x_title: str, y_title: str) -> Figure:
    """A staircase of shares for each series, with a mark on its `labelled` points."""
    figure = scatter(series, x_title, y_title, 1, range=[-0.02, 1.02], tickformat=".0%")
    for trace, own in zip(figure["data"], series.values(), strict=True):
        del trace["text"]
        # A slope between two points would promise rates that no threshold gives.
        trace["mode"], trace["line"]["shape"] = "lines+markers", "hv"
        trace["marker"]["size"] = [12 * point.labelled for point in own]
    figure["layout"]["yaxis"] |= {"range": [-0.03, 1.03], "tickformat": ".0%"}
    return figure


def _legend(series: Mapping[str, Sequence[Point]]) -> list[tuple[str, str, str]]:
    """The legend, which the page writes as text so that it wraps on a phone."""
    marks = zip(series, _GLYPHS, _COLOURS, strict=False)
    return [(name, glyph, colour) for name, glyph, colour in marks if series[name]]


def _trace(index: int, points: Sequence[Point]) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "markers",
        "marker": {"color": _COLOURS[index], "symbol": _SYMBOLS[index], "size": 9},
        "line": {"color": _COLOURS[index]},
        # Not a hover template, which would expand `%{...}` in a name.
        "hovertext": [label(point.hover, 160) for point in points],
        "hoverinfo": "text",
        "cliponaxis": False,
    }


def layout(height: int) -> dict[str, Any]:
    return {
        "height": height,
        "showlegend": False,
        "margin": {"l": 10, "r": 16, "t": 10, "b": 44},
        "font": {"family": "system-ui, Arial, sans-serif", "size": 12, "color": _INK},
        "hovermode": "closest",
        "dragmode": False,
    }


def axis(title: str, **more: object) -> dict[str, Any]:
    return {
        "title": {"text": title, "font": {"size": 12}, "standoff": 8},
        **{"gridcolor": _GRID, "zeroline": False, "automargin": True, "fixedrange": True},
        **more,
    }


def _names(names: Sequence[str]) -> dict[str, Any]:
    """An axis of names. Positions are numbers, so that Plotly neither reads a name as a date nor merges two."""
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [label(name) for name in names],
        "range": [len(names) - 0.5, -0.5],
        **{
            "ticks": "",
            "ticklabelstandoff": 4,
            "ticklabeloverflow": "allow",
            "showgrid": False,
            "zeroline": False,
            "automargin": True,
            "fixedrange": True,
        },
    }


def described(name: str, row: Record, key: str, spec: str) -> str:
    bounds = interval(row, spec)
    return f"{clip(name, 64)}: {shown(row[key], spec)}" + ("" if bounds == MISSING else f" ({bounds})")


def points(rows: Iterable[Record], name: str, key: str, spec: str = ".2f") -> list[Point]:
    """A point for each row that has the figure."""
    return [
        Point(row[name], row[key], described(row[name], row, key, spec), row.get("ci_low"), row.get("ci_high"))
        for row in having(rows, key)
    ]


def draw_heat_map(
    block: Block,
    cells: Sequence[Record],
    down: Column,
    names: Sequence[str],
    across: Column,
    value: Column,
    shade: Callable[[Record], float] | None = None,
    worst: Callable[[Any], Any] | None = None,
) -> None:
    """Make the block a table of shaded cells, with these names down its side. Shades run from 0 to 1."""
    cells = having((cell for cell in cells if cell[down.key] in names), value.key)
    if not cells:
        return
    columns = block.first(distinct(cells, across.key), MOST_COLUMNS, across.title, worst)
    rows: dict[str, Record] = {name: {down.key: name} for name in names}
    for cell in (cell for cell in cells if cell[across.key] in columns):
        row, key = rows[cell[down.key]], str(columns.index(cell[across.key]))
        row["is_baseline"] = cell.get("is_baseline")
        row[key] = cell[value.key]
        row[f"{key}_colour"] = colour(shade(cell) if shade else cell[value.key])
        row[f"{key}_hover"] = described(cell[across.key], cell, value.key, value.spec)
    block.tabulate(list(rows.values()), down, *(Column(str(i), clip(c), value.spec) for i, c in enumerate(columns)))
    block.is_heat_map = True


def colour(shade: float) -> str:
    place = min(max(shade, 0), 1) * (len(_LOW_TO_HIGH) - 1)
    step = min(int(place), len(_LOW_TO_HIGH) - 2)
    ends = zip(bytes.fromhex(_LOW_TO_HIGH[step]), bytes.fromhex(_LOW_TO_HIGH[step + 1]), strict=True)
    return "#" + bytes(round(low + (high - low) * (place - step)) for low, high in ends).hex()
