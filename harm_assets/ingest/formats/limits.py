"""The sizes past which a file is refused. docs/data.md states them."""

MAX_TEXT = 10_000_000  # characters in one prompt or response
MAX_RECORD = 50_000_000  # characters in one line or JSON record
MAX_DEPTH = 200  # lists and objects inside each other
HEADER_ROWS = 100  # rows searched for a table's header
ALWAYS_UNPACKED = 256_000_000  # bytes
MAX_EXPANSION = 200  # text packs to about a fifth of its size


def max_unpacked(packed: int) -> int:
    return max(ALWAYS_UNPACKED, MAX_EXPANSION * packed)


def too_packed(file: str) -> str:
    return (
        f"{file}: it unpacks to more than {ALWAYS_UNPACKED // 10**6} MB and {MAX_EXPANSION} times its size, "
        "which is the limit. If it is real data, save it uncompressed."
    )
