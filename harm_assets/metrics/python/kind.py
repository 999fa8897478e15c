"""The kind of metric that calls a user's function."""

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from harm_assets.metrics.base import Metric, Scorer, signature
from harm_assets.metrics.kind import MetricKind, MetricOptions
from harm_assets.metrics.python.calling import function_scorer
from harm_assets.metrics.python.data_files import DataFiles
from harm_assets.metrics.python.imports import OwnImports, sources
from harm_assets.metrics.python.recording import Recorder
from harm_resources.errors import HarmError, InputError
from harm_resources.rows import Context, Inputs, Pair, Score, digest
from harm_resources.store.home import Home


class FunctionOptions(MetricOptions):
    # `FILE.py:NAME` or `MODULE:NAME`. It runs with your rights, so run only configs that you trust.
    python: str
    # The only texts that it reads, by which its scores are then cached.
    inputs: Inputs | None = None
    # The function also takes `history`: the messages before the prompt, each with a `role` and a `content`.
    history: bool = False
    # It is called once for each conversation, and also takes `messages`: all of them, tools' results included.
    transcript: bool = False


class PythonFunction(MetricKind[FunctionOptions]):
    """Your own Python function."""

    Options = FunctionOptions
    key = "python"

    @cached_property
    def _target(self) -> tuple[str, str]:
        """An absolute file or else a module, and the function's name."""
        where, _, function = self.options.python.rpartition(":")
        if not where or not function.isidentifier():
            raise InputError("write `python` as FILE.py:FUNCTION.")
        beside = self.folder / Path(where if where.endswith(".py") else f"{where}.py").expanduser()
        return str(beside) if where.endswith(".py") or beside.is_file() else where, function

    def check(self) -> None:
        """Check only the form of `python`. A broken file shows in `build`, so that it stops no other metric."""
        _ = self._target
        if self.options.transcript and (self.options.history or self.options.inputs):
            raise InputError("`transcript` gives the function every text, so remove `history` and `inputs`.")

    def files(self) -> list[Path]:
        where, found = self._target[0], dict[Path, str]()
        with suppress(InputError):
            sources(_source_file(where), found)
        return [*found, *([Path(where)] if where.endswith(".py") else [])]

    def data_files(self, home: Home) -> list[Path]:
        with suppress(InputError):
            return self._data(home, sources(_source_file(self._target[0]), {})).paths()
        return []

    def _data(self, home: Home, texts: dict[Path, str]) -> DataFiles:
        return DataFiles(home, digest(self._target[1], sorted(texts.values())), texts, self.options.python)

    def build(self, home: Home) -> Metric:
        """The metric, versioned by its source and data, so that no user code runs until there is a row to score."""
        where, function = self._target
        file, inputs, history = _source_file(where), self.options.inputs, self.options.history
        texts = sources(file, {})
        parts = {"function": function, "source": digest(sorted(texts.values()))[:12], "inputs": inputs}
        parts["history"] = "yes" if history else None
        parts["transcript"] = "yes" if self.options.transcript else None
        context = Context.of(history=history, transcript=self.options.transcript)
        data = self._data(home, texts)
        parts["data"] = data.version or None

        def open_function(_session: object) -> Scorer:
            imports = OwnImports(file.parent, texts, None if where.endswith(".py") else where.partition(".")[0])
            recorder = Recorder(data)
            with recorder.active(), imports.active():
                scorer = function_scorer(_load(where, file, function), context)
            if sources(file, {}) != texts:
                raise HarmError(f"{file} was edited during the run. Run again.")

            def score(pairs: Sequence[Pair]) -> Sequence[float | Score]:
                with recorder.active(), imports.active():
                    return scorer(pairs)

            return score

        signed = signature("python", parts)
        return Metric(self.name, "python", signed, inputs or Inputs.ALL, open=open_function, context=context)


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


def _load(where: str, file: Path, function: str) -> Callable[..., Any]:
    try:
        if where.endswith(".py"):
            module = sys.modules[f"_metric_{file.stem}"] = ModuleType(f"_metric_{file.stem}")
            module.__file__ = str(file)
            exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
        else:
            module = importlib.import_module(where)
        return getattr(module, function)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        place = f"{file}, line {lines[-1]}" if lines else file
        raise HarmError(f"Cannot load {function} from {place}: {type(error).__name__}: {error}") from error
