"""Looking up built-in classes, and those that other packages add through entry points."""

from collections.abc import Mapping
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Generic, TypeVar

from harm_resources.errors import HarmError, InputError, nearest

T = TypeVar("T")


class Registry(Generic[T]):
    """Classes by name. Each is imported when it is first asked for."""

    def __init__(self, noun: str, group: str, built_in: Mapping[str, str]) -> None:
        """`built_in` maps names to `module:attribute`, as entry points do. `group` is that of the entry points."""
        self._noun, self._group, self._built_in = noun, group, built_in

    def add(self, name: str, target: str) -> None:
        """Add a member for this process only, as an entry point would."""
        self._points[name] = EntryPoint(name, target, "")

    @cached_property
    def _points(self) -> dict[str, EntryPoint]:
        ours = {name: EntryPoint(name, target, "") for name, target in self._built_in.items()}
        theirs = sorted(entry_points(group=self._group), key=lambda point: point.name)
        for point in theirs:
            if ours.setdefault(point.name, point).value != point.value:
                raise HarmError(
                    f"The {self._noun} '{point.name}' is both {ours[point.name].value} and {point.value}. "
                    "Uninstall one, or rename its entry point."
                )
        return ours

    def names(self) -> list[str]:
        """Ours in their order, then the others'."""
        return list(self._points)

    def all(self) -> list[T]:
        return [self[name] for name in self._points]

    def __getitem__(self, name: str) -> T:
        if name not in self._points:
            raise InputError(f"there is no {self._noun} '{name}'. {nearest(name, self._points)}")
        try:
            return self._points[name].load()
        except Exception as error:
            if name in self._built_in:
                raise
            cause = f"{type(error).__name__}: {error}"
            raise HarmError(
                f"Cannot load the {self._noun} '{name}' from {self._points[name].value}: {cause}"
            ) from error
