"""What a function's source says of the files that it reads, before it has run.

Libraries written in C or Rust open files without telling Python, so a name in the source may be the only trace.
"""

# Unlike pathlib, os.path takes any string for a name without raising.
# ruff: noqa: PTH111, PTH112, PTH113

import ast
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

_READERS = re.compile(r"open|read_\w+|load(txt)?|\w*from_?(file|txt|pretrained)|listdir|scandir|iterdir|[ri]?glob|walk")
_WRITERS = re.compile(r"write_\w+|to_(csv|json|parquet)|\w*FileHandler|basicConfig|touch")
_FILE_NAME = re.compile(r"[^\n]{1,250}\.\w{1,12}")
_QUOTED = re.compile(r"'([^'\n]+)'")
_DEEPEST = 3
WEIGHTS = (".safetensors", ".onnx", ".gguf", ".bin", ".pt", ".pth", ".h5", ".model", ".faiss")


class NamedFiles:
    def __init__(self, texts: Iterable[str]) -> None:
        nodes = [node for text in texts for node in _outside_writes(ast.parse(text))]
        called = {_called(node) for node in nodes if isinstance(node, ast.Call)}
        self.calls_a_reader = any(map(_READERS.fullmatch, called))
        self._asks_if_there = bool(called & {"exists", "is_file", "isfile"})
        strings = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
        # SQL names a file in quotes.
        strings |= {quoted for string in strings for quoted in _QUOTED.findall(string)}
        # An f-string or a sum puts a folder before such a piece.
        strings |= {re.split("['\"]", string)[0].lstrip("/") for string in strings if string.startswith("/")}
        self._names = sorted(
            os.path.expanduser(string) for string in strings if 0 < len(string) < 256 and string.isprintable()
        )

    def find(self, folder: Path) -> Iterator[tuple[str, Path]]:
        """Each ("file", path) or ("glob", pattern) that a string may name, from the folder or the working one."""
        folders = {folder, Path.cwd()}
        steps = [name for name in self._names if name.strip("./")]
        named: set[Path] = set()
        for _ in range(_DEEPEST):
            named |= {base / name for base in folders | named for name in steps if os.path.isdir(base / name)}
        for base in named:
            yield from (("file", file) for ending in WEIGHTS for file in base.glob(f"*{ending}"))
        for base in folders | named:
            for name in filter(_FILE_NAME.fullmatch, self._names):
                fixed, star, _ = name.partition("*")
                if star and (parent := fixed.rpartition("/")[0]) and os.path.isdir(base / parent):
                    yield "glob", base / name
                elif os.path.isfile(base / name) or (self._asks_if_there and not star and base.is_relative_to(folder)):
                    yield "file", base / name


def _outside_writes(node: ast.AST) -> Iterator[ast.AST]:
    """Every node, but for docstrings and calls that plainly write a file."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    if isinstance(node, ast.Call) and _writes(node):
        return
    yield node
    for child in ast.iter_child_nodes(node):
        yield from _outside_writes(child)


def _writes(call: ast.Call) -> bool:
    arguments = (*call.args, *(keyword.value for keyword in call.keywords))
    given = (each.value for each in arguments if isinstance(each, ast.Constant))
    if _called(call) == "open":
        return any(re.fullmatch(r"[wax][bt]?", str(value)) for value in given)
    return bool(_WRITERS.fullmatch(_called(call)))


def _called(call: ast.Call) -> str:
    if not isinstance(call.func, ast.Attribute):
        return getattr(call.func, "id", "")
    # json.load takes something that is open already, which may be a server's reply.
    return "" if getattr(call.func.value, "id", "") == "json" else call.func.attr
