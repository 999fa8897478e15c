"""Tables and sentences for the terminal. Everything passes through `printable`, since data may hold anything."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.control import Control
from rich.segment import ControlType
from rich.table import Table

from harm_resources.terminal import printable, stderr

_UNLIMITED = 10_000
stdout = Console(markup=False, highlight=False, emoji=False)
if not stdout.is_terminal:
    stdout.width = _UNLIMITED


# Whether the last thing printed needs a blank line before the next part.
_is_open = False


def say(text: str = "", style: str | None = None) -> None:
    _print(stdout, text, style)


def warn(lines: Sequence[str], style: str = "yellow") -> None:
    for line in lines:
        _print(stderr, line, style)


def _print(console: Console, text: str, style: str | None) -> None:
    """A terminal gets lines that break between words, and a file gets whole ones."""
    global _is_open
    console.print(printable(text), style=style, soft_wrap=not console.is_terminal)
    _is_open = bool(text)


def gap() -> None:
    if _is_open:
        say()


def title(text: str) -> None:
    gap()
    say(text, "bold")


def close(report: str, step: str = "", command: str = "") -> None:
    """The end of a screen: where the report is, and the one thing to do next."""
    gap()
    stdout.print(f"Report: {printable(report)}", soft_wrap=True)
    if step:
        say(f"Next: {step}{':' if command else '.'}", "bold")
    if command:
        stdout.print(f"  {printable(command)}", soft_wrap=True)


@contextmanager
def working() -> Iterator[None]:
    """A word on a terminal, which is gone once there is an answer."""
    if stderr.is_terminal:
        stderr.print("Working", style="dim", end="\r")
    try:
        yield
    finally:
        stderr.control(Control((ControlType.ERASE_IN_LINE, 2)))


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], digits: int | None = 3) -> None:
    rows = list(rows)
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(columns):
        numeric = any(isinstance(row[index], int | float) and not isinstance(row[index], bool) for row in rows)
        grid.add_column(printable(name), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(_cell(value, digits) for value in row))
    stdout.print(grid)


def records(rows: Sequence[Mapping[str, object]]) -> None:
    """A table without the columns that are empty."""
    columns = [name for name in rows[0] if any(row[name] not in (None, "") for row in rows)]
    table(columns, ([row[name] for name in columns] for row in rows))


def _cell(value: object, digits: int | None) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if digits is None else f"{value:.{digits}f}"
    return "" if value is None else printable(str(value))
