"""Ids for rows that have none. Stored scores depend on them, so the hashes must never change."""

from hashlib import blake2b


def content_id(prefix: str, *parts: str) -> str:
    """An id that depends on nothing but these texts."""
    return prefix + blake2b("\x1f".join(parts).encode(), digest_size=8).hexdigest()


class Occurrences:
    """Tells equal rows apart. It keeps one integer for each row, about 75 MB for a million."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._counts: dict[int, int] = {}
        self.repeats = 0

    def numbered(self, name: str) -> str:
        """The name itself the first time, then name#2, name#3 and so on."""
        # Not hash(), whose collisions would differ from one process to the next.
        mark = int.from_bytes(blake2b(name.encode(), digest_size=8).digest())
        if mark not in self._seen:
            self._seen.add(mark)
            return name
        self.repeats += 1
        count = self._counts[mark] = self._counts.get(mark, 1) + 1
        return f"{name}#{count}"
