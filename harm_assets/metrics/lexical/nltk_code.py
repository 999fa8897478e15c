"""NLTK's own stemmer and tokenizers, without the rest of NLTK.

`import nltk` takes seconds in every worker, because its packages' `__init__` files import all of NLTK, SciPy
and scikit-learn. The few modules needed here are run from the installed files with those `__init__` files
skipped. They stay out of `sys.modules`, so other code in the process imports NLTK as usual.
"""

import builtins
import importlib
import importlib.util
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from harm_assets.metrics.lexical.memo import Memo

_modules: dict[str, ModuleType] = {}
_lock = threading.RLock()


@cache
def load(name: str) -> Any:
    try:
        return _load_privately(name)
    except (ImportError, AttributeError, OSError):
        # Another release of NLTK may need its `__init__` files.
        return importlib.import_module(name)


def _load_privately(name: str) -> ModuleType:
    with _lock:
        if name in _modules:
            return _modules[name]
        package = importlib.util.find_spec("nltk")
        if package is None or package.origin is None:
            raise ImportError(name)
        path = Path(package.origin).parent.joinpath(*name.split(".")[1:])
        if path.is_dir():
            return _modules.setdefault(name, ModuleType(name))
        spec = importlib.util.spec_from_file_location(name, path.with_suffix(".py"))
        if spec is None or spec.loader is None:
            raise ImportError(name)
        module = _modules[name] = importlib.util.module_from_spec(spec)
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import}
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del _modules[name]
            raise
        return module


def _import(
    name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
) -> ModuleType:
    if name.partition(".")[0] != "nltk" or not fromlist:
        return builtins.__import__(name, globals, locals, fromlist, level)
    module = _load_privately(name)
    for item in fromlist:
        if not hasattr(module, item):
            setattr(module, item, _load_privately(f"{name}.{item}"))
    return module


@cache
def stemmer() -> Callable[[str], str]:
    """The Porter stemmer, with a cache."""
    return Memo[str, str](load("nltk.stem.porter").PorterStemmer().stem).__getitem__
