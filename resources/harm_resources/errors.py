"""Errors that users see as a message, never as a traceback."""

import difflib
import importlib.util
import re
from collections.abc import Iterable, Sequence

SHOWN_PROBLEMS = 10
_DAMAGE = (
    "\nA file of the home may be damaged. Whatever is in its folders datasets, results and warehouse can be deleted: "
    "`harm-assets run` builds it again without calling a model."
)


class HarmError(Exception):
    """Work could not be finished. The message names the cause and the fix."""

    exit_code = 1

    def about(self, subject: str) -> "HarmError":
        """The same error, introduced by what it is about."""
        error = HarmError(f"{subject}: {self}")
        error.exit_code = self.exit_code
        return error


class InputError(HarmError):
    """A file, the config or the command line is wrong."""

    exit_code = 2

    @classmethod
    def listing(cls, problems: Sequence[str], total: int | None = None) -> "InputError":
        """One error for several problems, of which the first few are shown."""
        shown = list(problems[:SHOWN_PROBLEMS])
        hidden = (total or len(problems)) - len(shown)
        return cls("\n".join([*shown, f"... and {hidden:,} more"] if hidden else shown))


class Unavailable(HarmError):
    """Optional data is missing, so a metric is left out and the run still succeeds."""


class BatchPending(HarmError):
    """Some replies are in a provider's batch job, which a later run collects."""

    def about(self, subject: str) -> "BatchPending":
        return BatchPending(f"{subject}: {self}")


def as_harm_error(error: Exception) -> HarmError:
    if isinstance(error, HarmError):
        return error
    # Damage in the middle of a file shows only when it is read.
    unreadable = re.search(r"(?i)(\.parquet|\.duckdb|thrift|zstd|checksum)", str(error)) and "No space" not in str(
        error
    )
    remedy = _DAMAGE if unreadable and type(error).__module__.lstrip("_").startswith(("duckdb", "pyarrow")) else ""
    return HarmError(f"{type(error).__name__}: {error}{remedy}")


def nearest(word: str, valid: Iterable[str]) -> str:
    """A sentence that offers the closest valid name, or lists them when none is close."""
    names = sorted(valid)
    if close := difflib.get_close_matches(word.lower(), names, n=1, cutoff=0.5):
        return f"Did you mean '{close[0]}'?"
    if not names:
        return "None is defined."
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."


# The modules by which each extra is known to be installed.
EXTRAS = {
    "models": ("torch", "transformers", "accelerate"),
    "train": ("torch", "transformers", "peft", "trl", "datasets"),
    "gpu": ("vllm",),
}


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Stop with the install command unless every module can be imported."""
    if not all(importlib.util.find_spec(module) for module in modules):
        raise HarmError(
            f"{purpose} needs the '{extra}' extra: run `pip install \".[{extra}]\"` in the project's folder."
        )


def check_names(names: Iterable[str], known: Iterable[str], what: str) -> None:
    known = list(known)
    for name in names:
        if name not in known:
            raise InputError(f"there is no {what} '{name}'. {nearest(name, known)}")
