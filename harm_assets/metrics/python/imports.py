"""Importing each user function's local modules in isolation, and afresh after an edit."""

import ast
import importlib.util
import site
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from harm_resources.errors import InputError

_OURS = {"harm_assets", "harm_checks", "harm_resources"}


def sources(file: Path, found: dict[Path, str], root: Path | None = None) -> dict[Path, str]:
    """The file's text, and that of the files beside it that it imports."""
    root = root or file.parent
    try:
        found[file] = importlib.util.decode_source(file.read_bytes())
        tree = ast.parse(found[file], file.name)
    except SyntaxError as error:
        raise InputError(f"{file}, line {error.lineno or 1}: this is not valid Python ({error.msg}).") from error
    except ValueError as error:
        raise InputError(f"{file} is not valid Python: {error}.") from error
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        folder = file.parents[node.level - 1] if isinstance(node, ast.ImportFrom) and node.level else root
        package = (getattr(node, "module", None) or "").split(".")
        for parts in ([*package, *alias.name.split(".")] for alias in node.names):
            for depth in range(1, len(parts) + 1):
                module = folder.joinpath(*parts[:depth])
                for other in (Path(f"{module}.py"), module / "__init__.py"):
                    if other.is_file() and other not in found:
                        sources(other, found, root)
    return found


class OwnImports:
    """One function's modules. They are in `sys.modules` only while it loads or scores."""

    def __init__(self, folder: Path, files: Collection[Path], package: str | None = None) -> None:
        """`files` are the function's sources. `package` is the one that holds it, if it is given as a module."""
        self._folder = folder
        self._modules: dict[str, ModuleType] = {}
        self._path: list[str] = []
        beside = {file.relative_to(folder).parts[0].removesuffix(".py") for file in files if folder in file.parents}
        names = {package} if package else {name for name in beside if not _is_installed(name)}
        self._names = names - _OURS
        for file in files:
            # Cached bytecode is trusted for a second after an edit, and could run the version before.
            with suppress(OSError):
                Path(importlib.util.cache_from_source(str(file))).unlink()
        importlib.invalidate_caches()

    @contextmanager
    def active(self) -> Iterator[None]:
        hidden, before, path, cached = self._take(), set(sys.modules), list(sys.path), sys.dont_write_bytecode
        sys.modules.update(self._modules)
        # An installed package wins over a file of its name, but the working directory does not.
        sys.path[:] = self._path or [*_installed_path(), str(self._folder), *path]
        sys.dont_write_bytecode = True
        try:
            yield
        finally:
            # The function's own code may have added a folder.
            self._path = list(sys.path)
            sys.path[:], sys.dont_write_bytecode = path, cached
            self._names |= {name for name in sys.modules.keys() - before if self._is_beside(name)}
            self._modules = self._take()
            sys.modules.update(hidden)

    def _take(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in self._names}

    def _is_beside(self, name: str) -> bool:
        """Whether a module that was imported by other means is the function's own too."""
        origin = None if "." in name else getattr(getattr(sys.modules[name], "__spec__", None), "origin", None)
        own = {entry for entry in self._path if entry not in sys.path} | {str(self._folder)}
        return name not in _OURS and any(
            origin in (str(Path(e, f"{name}.py")), str(Path(e, name, "__init__.py"))) for e in own
        )


def _installed_path() -> list[str]:
    roots = (sys.prefix, sys.base_prefix, site.getusersitepackages())
    return [entry for entry in sys.path if entry.startswith(roots) and Path(entry) != Path.cwd()]


def _is_installed(name: str) -> bool:
    return name in sys.stdlib_module_names or PathFinder.find_spec(name, _installed_path()) is not None
