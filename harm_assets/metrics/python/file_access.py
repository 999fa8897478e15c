"""Sees which files a function opens and which folders it lists, through Python's audit events."""

import importlib.util
import os
import re
import site
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple
from urllib.parse import unquote

_EVENTS = frozenset(
    (
        *("open", "sqlite3.connect", "os.rename", "os.listdir", "os.scandir", "subprocess.Popen", "os.system"),
        *("glob.glob/2", "pathlib.Path.glob", "pathlib.Path.rglob"),
    )
)
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/run", "/var/run", "/usr/lib", "/usr/share", "/System", "/private/etc")
_WALKERS = ("os", "pathlib", "glob")


class Access(NamedTuple):
    # file, list (a folder's names) or glob (the names that match a pattern).
    kind: str
    # As the function gave it, so it may be relative to the working directory.
    path: str
    reads: bool = True
    writes: bool = False


class _Listener(NamedTuple):
    report: Callable[[Access], None]
    # Threads that were there before, and so are not the function's.
    others: frozenset[threading.Thread]


_listeners: list[_Listener] = []
_busy = threading.local()


@contextmanager
def watching(report: Callable[[Access], None], others: frozenset[threading.Thread]) -> Iterator[None]:
    """Report each access before it happens. What `report` itself opens is left out."""
    _install()
    _listeners.append(listener := _Listener(report, others - {threading.current_thread()}))
    try:
        yield
    finally:
        _listeners.remove(listener)


def is_software(path: Path, folder: Path) -> bool:
    """Whether the path is part of Python, a package, the system or a tool's settings, and not of the function."""
    home = Path.home()
    hidden = path.relative_to(home).parts[:1] if path.is_relative_to(home) else ()
    roots = [*_software_folders(), *(home / name for name in hidden if name.startswith("."))]
    roots += [parent for parent in path.parents if parent.name in ("site-packages", "dist-packages")]
    # A function that is itself installed has its data there too.
    return any(
        path.is_relative_to(root) and not (root in folder.parents and path.is_relative_to(folder)) for root in roots
    )


@cache
def _software_folders() -> list[Path]:
    python = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib", "scripts")]
    ours = [sys.modules[package].__path__[0] for package in ("harm_assets", "harm_resources")]
    return list(map(Path, (*python, site.getusersitepackages(), *ours, *_SYSTEM)))


@cache
def _install() -> None:
    # A hook cannot be removed, so there is one for the process.
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if not _listeners or event not in _EVENTS or getattr(_busy, "reporting", False):
        return
    _busy.reporting = True
    try:
        # An error here would surface as one of the function's own call.
        with suppress(OSError, TypeError, ValueError):
            for access in _accesses(event, arguments, sys._getframe(1)):
                for listener in list(_listeners):
                    if threading.current_thread() not in listener.others:
                        listener.report(access)
    finally:
        _busy.reporting = False


def _accesses(event: str, arguments: tuple[Any, ...], caller: FrameType) -> Iterator[Access]:
    first = arguments[0]
    if event == "open":
        path, flags = os.fsdecode(first), arguments[2]
        path = importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
        reads = not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
        yield Access("file", path, reads, writes=bool(flags & (os.O_WRONLY | os.O_RDWR)))
    elif event == "sqlite3.connect":
        path = os.fsdecode(first)
        path = unquote(re.sub(r"^file:(//(?=/))?|\?.*", "", path)) if path.startswith("file:") else path
        # SQLite may hold recent changes in a second file.
        yield from (Access("file", path + ending, writes=True) for ending in ("", "-wal") if path != ":memory:")
    elif event == "os.rename":
        yield Access("file", os.fsdecode(arguments[1]), reads=False, writes=True)
    elif event in ("os.listdir", "os.scandir"):
        if _is_own_listing(caller):
            yield Access("list", os.fsdecode(first or "."))
    elif event == "glob.glob/2":
        yield Access("glob", str(Path(arguments[2] or "", os.fsdecode(first))))
    elif event.startswith("pathlib"):
        yield Access("glob", str(Path(first, "**" if event.endswith("rglob") else "", arguments[1])))
    else:
        command = arguments[1] if event == "subprocess.Popen" else first
        given = [command] if isinstance(command, str | bytes | os.PathLike) else command
        for text in map(os.fsdecode, given):
            names = {text, *re.split(r"[\s=<'\"]+", re.sub(r">+\s*\S+", "", text))} if len(text) < 1000 else set()
            yield from (Access("file", name) for name in names if os.path.isfile(name))  # noqa: PTH113


def _is_own_listing(caller: FrameType) -> bool:
    """False for a step of a glob, whose pattern says more, and for a search for modules or packages."""
    frame: FrameType | None = caller
    while frame and (module := str(frame.f_globals.get("__name__"))).partition(".")[0] in _WALKERS:
        if module == "glob" or frame.f_code.co_name in ("glob", "rglob"):
            return False
        frame = frame.f_back
    return not re.match(r"_frozen_importlib|importlib|pkgutil|pkg_resources|zipimport", module)
