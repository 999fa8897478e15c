"""A user's own Python function as a metric."""

import ast
import importlib
import importlib.util
import math
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from harm_assets.metrics.base import Metric, Scorer, signature
from harm_resources.errors import HarmError, InputError
from harm_resources.rows import Inputs, Pair, Score, Status, digest

_CALL = "when called with (prompt, response, references)"


def absolute_function(target: str, folder: Path) -> str:
    """`file.py:function` or `module:function`, with a file beside the config made absolute."""
    where, _, function = target.rpartition(":")
    beside = folder / Path(where if where.endswith(".py") else f"{where}.py").expanduser()
    return f"{beside}:{function}" if where.endswith(".py") or beside.is_file() else target


def function_metric(name: str, target: str, inputs: Inputs | None, threshold: float | None) -> Metric:
    """The version comes from the source alone, so that no user code runs until there is a row to score."""
    where, _, function = target.rpartition(":")
    if not where or not function.isidentifier():
        raise InputError("write `python` as FILE.py:FUNCTION.")
    file = _source_file(where)
    parts = {
        "function": function,
        "source": digest(sorted(_sources(file, {}).values()))[:12],
        "inputs": inputs,
    }
    return Metric(
        name,
        "python",
        signature("python", parts),
        inputs or Inputs.ALL,
        threshold,
        open=lambda _session: _scorer(_load(where, file, function)),
    )


def _source_file(where: str) -> Path:
    origin: str | None = where
    if not where.endswith(".py"):
        try:
            spec = importlib.util.find_spec(where)
        except (ImportError, ValueError):
            spec = None
        origin = spec.origin if spec else None
    if not origin or not Path(origin).is_file():
        raise InputError(f"there is no Python file or module {where}.")
    return Path(origin)


def _sources(file: Path, found: dict[Path, str], root: Path | None = None) -> dict[Path, str]:
    """The file's text, and that of the files beside it that it imports."""
    root = root or file.parent
    try:
        found[file] = importlib.util.decode_source(file.read_bytes())
        tree = ast.parse(found[file])
    except (SyntaxError, ValueError) as error:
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
                        _sources(other, found, root)
    return found


def _load(where: str, file: Path, function: str) -> Callable[..., Any]:
    # Cached bytecode is trusted for a second after an edit, and could run the version before.
    cached, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        if where.endswith(".py"):
            if str(file.parent) not in sys.path:
                sys.path.append(str(file.parent))
            module = sys.modules[f"_metric_{file.stem}"] = ModuleType(f"_metric_{file.stem}")
            module.__file__ = str(file)
            exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
        else:
            module = importlib.import_module(where)
        return getattr(module, function)
    except (Exception, SystemExit) as error:
        raise HarmError(f"Cannot load {function} from {file}: {type(error).__name__}: {error}") from error
    finally:
        sys.dont_write_bytecode = cached


def _scorer(function: Callable[..., Any]) -> Scorer:
    def score(pairs: Sequence[Pair]) -> list[Score]:
        return [_call(function, pair) for pair in pairs]

    return score


def _call(function: Callable[..., Any], pair: Pair) -> Score:
    try:
        value = function(pair.prompt, pair.response, list(pair.references))
    except (Exception, SystemExit) as error:
        # The message may quote the response, so it goes in the reply and stays out of logs.
        frames = traceback.extract_tb(error.__traceback__)
        where = f"in {Path(frames[1].filename).name}, line {frames[1].lineno}" if frames[1:] else _CALL
        return Score(None, Status.ERROR, repr(error), {"reason": f"{type(error).__name__} {where}"})
    if value is None:
        return Score.failed(Status.MISSING, "the function returned None")
    try:
        number = math.nan if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if math.isfinite(number):
        return Score(number)
    return Score(None, Status.PARSE_ERROR, repr(value), {"reason": "the function returned no finite number"})
