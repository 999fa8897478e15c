"""Records what a function reads as it runs, and stops if one of those files is edited meanwhile."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from harm_assets.metrics.python.data_files import DataFiles
from harm_assets.metrics.python.file_access import Access, watching
from harm_resources.errors import HarmError


class Recorder:
    """Notes what the function reads while it loads and scores, before any of those scores can be saved."""

    def __init__(self, data: DataFiles) -> None:
        self._data, self._others = data, frozenset(threading.enumerate())
        recorded = data.recorded()
        self._states = dict(data.named_states() if recorded is None else recorded)
        self._seen: set[Access] = set()
        self._opened: set[str] = set()
        # What an earlier run read stays on record, even if this one only writes it.
        self._read = set(recorded or ())
        self._written: set[str] = set()
        if changed := self._changed():
            raise self._edited(changed[0])

    @contextmanager
    def active(self) -> Iterator[None]:
        with watching(self._see, self._others):
            yield
        # A log that it only writes, or a file that it made itself, is no input.
        made = {key for key in self._written if key not in self._read or self._states.get(key) is None}
        self._states = {key: state for key, state in self._states.items() if key not in made}
        for key in self._changed():
            if not self._is_own_write(key):
                self._data.record_change_in_a_run(key)
                raise self._edited(key)
            self._data.record_own_write(key, self._states[key])
        self._data.record(self._states, without=made)

    def _see(self, access: Access) -> None:
        if access in self._seen:
            return
        self._seen.add(access)
        if not (key := self._data.key_of(access)):
            return
        # The source may name the same file from the function's folder.
        names = {key, self._data.key_of(access._replace(path=self._data.path_of(key))) or key}
        self._opened |= names
        is_output = key in self._written and key not in self._read
        if access.writes:
            self._written |= names
        if access.reads and not is_output:
            self._read |= names
            self._states |= {} if key in self._states else self._data.states({key})

    def _changed(self) -> list[str]:
        now = self._data.states(set(self._states))
        return [key for key, state in self._states.items() if now[key] != state]

    def _is_own_write(self, key: str) -> bool:
        data = self._data
        if not key.startswith("file:"):
            folder = data.path_of(key).partition("*")[0]
            return any(data.path_of(written).startswith(folder) for written in self._written)
        # A library may write unseen. That is taken to be so once the file has changed during two runs.
        unseen = key not in self._opened
        return key in self._written or (unseen and (self._states[key] is None or data.has_changed_in_a_run(key)))

    def _edited(self, key: str) -> HarmError:
        return HarmError(f"{self._data.path_of(key)} changed during the run. Run again.")
