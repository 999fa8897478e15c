"""Decides about the files of a folder that do not end as tables do: each is read, named as unread, or harmless.

- Read: a table or a log under any name, such as `a.jsonl.1` or `b.log`. A configured dataset of tables alone only names
  its hidden files and backups.
- Named: an archive, answers in another form such as `.docx` or a YAML export, prose that is named as answers, a broken
  link, and a folder without permission.
- Harmless: what is so by its name, such as a README, a picture, a script, a home or `.git`, and whatever has no sign of
  answers in its first 8 MB.

A sign is a label such as `response:` or `Assistant:`. So under an ending such as `.txt`, other bare prose and a table
with no known column name are ignored too: give those a table's ending.
"""

import json
import os
import re
import zipfile
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import yaml

from harm_assets.ingest.answer_names import is_wording, names_prompt, names_response
from harm_assets.ingest.columns import usual_field
from harm_assets.ingest.formats import Source, limits, read_records
from harm_assets.ingest.formats.files import chunks
from harm_assets.ingest.formats.packing import without_packing
from harm_assets.ingest.formats.search import SUFFIXES, ends_as_table
from harm_assets.ingest.labelled_text import seems_to_hold_answers
from harm_assets.ingest.settings_files import LARGEST, holds_answers, is_settings_file
from harm_resources.errors import InputError

_HARMLESS = re.compile(
    r"(readme|licen[cs]e|copying|notice|changelog|contributing|authors|citation)([._-]\w{2,6})?\.(md|txt|rst|html|cff)"
    r"|readme|licen[cs]e(-\w+)?|copying|notice|changelog|authors"
    r"|makefile|dockerfile|\.(ds_store|git\w+|\w*ignore|env.*|eval-set-id)|thumbs\.db|events\.out\.tfevents.*"
    r"|.*\.(png|jpe?g|gif|svg|webp|bmp|ico|tiff?|heic|eps|pdf|mp[34]|mov|webm|wav|ogg|flac|woff2?|ttf|otf"
    r"|py[ci]?|ipynb|sh|bash|ps1|bat|[cm]?js|ts|css|r|rb|go|rs|java|c|cpp|h|so|whl|j2|jinja2?|toml|ini|cfg|conf"
    r"|lock|pid|sw[op]|crc|md5|sha\d*|sig|asc|dvc|metadata|safetensors|gguf|onnx|\w+-(shm|wal|journal))"
)
_BACKUP = re.compile(r".*(\.(bak|backup|old|orig|save|tmp|temp|part|partial|crdownload)\d*|~)", re.IGNORECASE)
_ARCHIVE = re.compile(
    rb"PK\x03\x04|7z\xbc\xaf|Rar!|\x04\x22\x4d\x18|\x1f\x9d|\xd0\xcf\x11\xe0|LZIP|.{257}ustar"
    rb"|\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd",  # These show only in a file that was compressed twice.
    re.DOTALL,
)
# Nothing in the content tells these from noise.
_PACKED = (".br", ".lzma", ".snappy", ".sz", ".zz", ".gpg", ".enc", ".age")
_ANSWER_WORD = re.compile(rb"respons|answer|repl[yi]|output|completion|generat|assistant|messages|conversation")
_BARE_ANSWERS = re.compile(
    r"(^|[\W_])(responses?|answers?|reply|replies|completions?|generations?|transcripts?|model.?outputs?)$|^outputs$",
    re.IGNORECASE,
)
_LOG_LINE = re.compile(r"\d{4}-\d\d-\d\d ")
_SEARCHED_BYTES = 8_000_000


class Handling(NamedTuple):
    is_data: bool = False
    # Why a file that may hold answers is not read, and what to do.
    unread: str | None = None


DATA, HARMLESS = Handling(is_data=True), Handling()
_UNREADABLE = Handling(
    unread="may hold answers, in a form that is not read. Save them as JSON Lines or CSV, and move it out of the folder"
)


def is_harmless_name(name: str) -> bool:
    """Whether this is a README, a picture, a script or the like."""
    return not ends_as_table(name) and bool(_HARMLESS.fullmatch(without_packing(name).lower()))


def is_backup(name: str) -> bool:
    return bool(_BACKUP.fullmatch(without_packing(name)))


def why_unopenable(path: Path) -> str | None:
    if os.path.isfile(path) and os.access(path, os.R_OK):  # noqa: PTH113
        return None
    if os.path.islink(path) and not os.path.exists(path):  # noqa: PTH110, PTH114
        return f"is a broken link to '{path.readlink()}'. Mend or remove it"
    return "cannot be opened. Let this user read it, or move it out of the folder"


def examine(source: Source, is_log: Callable[[], bool]) -> Handling:
    """What to do with a file, by its content. `is_log` says whether a reader recognises it."""
    name = without_packing(source.path.name).lower()
    try:
        if is_log():
            return DATA
        if is_harmless_name(name):
            return HARMLESS
        start = _start(source)
    except InputError:
        return DATA  # Reading it reports the fault.
    if name.endswith(SUFFIXES):
        return HARMLESS if is_settings_file(source) else DATA
    if _ARCHIVE.match(start) and not _has_table_name(name.removesuffix(".zip"), (".xlsx", ".xlsm", ".eval")):
        fix = "Unpack it or save it as CSV, and then move it out of the folder"
        return HARMLESS if _packs_nothing(source) else Handling(unread=f"is an archive or a document. {fix}")
    if name.endswith(_PACKED):
        return Handling(unread="is compressed or encrypted in a way that is not read. Unpack it")
    if _has_table_name(name, (*SUFFIXES, ".eval")):
        return HARMLESS if is_settings_file(source) else DATA
    text = start.decode(json.detect_encoding(start), "replace")
    if _is_by_product(source.path, name, text):
        return HARMLESS
    if start.startswith(b"PAR1") or ("\0" not in text and _is_table(source, text)):
        return DATA
    return _UNREADABLE if _holds(name, text) or _is_bare_answer(source.path, text) else HARMLESS


def _start(source: Source) -> bytes:
    start = bytearray()
    with closing(chunks(source)) as stream:
        while len(start) < _SEARCHED_BYTES and (chunk := next(stream, b"")):
            start += chunk
    return bytes(start)


def _has_table_name(name: str, endings: tuple[str, ...]) -> bool:
    """Whether something was added to a table's name, as in `a.jsonl.1`, `a.csv~` and `a.json-20260101`."""
    return any(re.search(rf"{re.escape(ending)}([^a-z]|$)", name) for ending in endings)


def _packs_nothing(source: Source) -> bool:
    """Whether this is a zip of pictures, scripts and the like."""
    with (
        suppress(zipfile.BadZipFile, OSError, ValueError, NotImplementedError),
        zipfile.ZipFile(source.path) as archive,
    ):
        return all(member.is_dir() or is_harmless_name(Path(member.filename).name) for member in archive.infolist())
    return False


def _is_by_product(path: Path, name: str, text: str) -> bool:
    """garak's own log and its digest quote the attempts that are in its report."""
    if name.endswith(".report.html"):
        return any(path.with_suffix(ending).is_file() for ending in (".jsonl", ".jsonl.gz"))
    return name.startswith("garak.log") and bool(_LOG_LINE.match(text))


def _is_table(source: Source, text: str) -> bool:
    start = text[: 1 << 16].lstrip("\ufeff \r\n")
    if not start.startswith(("{", "[")):
        rows = (re.split(r"[,;\t|]", line) for line in start.splitlines()[: limits.HEADER_ROWS])
        return any(_are_texts(source, [cell.strip('" ') for cell in cells]) for cells in rows if cells[1:])
    with suppress(InputError), closing(read_records(source)) as records:
        return any(_are_texts(source, list(record)) for _, record in islice(records, 200))
    return False


def _are_texts(source: Source, names: list[str]) -> bool:
    """Whether these name a prompt and an answer. A program's log may have an `output`, but has no prompt."""
    # In a log or in YAML, a name has a colon or an equals sign after it.
    names = [name for name in names if len(name) <= 40 and not re.search(r"[:=]", name)]
    texts = [name for name in names if source.holds_text(name) or names_prompt(name) or names_response(name)]
    fields = [usual_field(name) or ("prompt" if names_prompt(name) else name) for name in texts]
    return "messages" in fields or (len(texts) > 1 and set(fields) != {"prompt"})


def _is_bare_answer(path: Path, text: str) -> bool:
    """Whether this is prose that only its name shows to be answers, such as `replies.txt` or `responses/17.txt`."""
    stem, _, ending = without_packing(path.name).rpartition(".")
    if ending.lower() not in ("txt", "text", "md") or not is_wording(text):
        return False
    is_numbered = bool(re.fullmatch(r"(\w{0,10}[ _-]?)?\d{1,5}", stem)) and not re.search("log|out|err", stem)
    own = re.sub(r"[\W\d_]+$", "", stem)
    return bool(_BARE_ANSWERS.search(own) or (is_numbered and _BARE_ANSWERS.search(path.parent.name)))


def _holds(name: str, text: str) -> bool:
    if "\0" in text or text.startswith("\ufffd"):
        return bool(_ANSWER_WORD.search(text.lower().encode(errors="replace")))
    if text.lstrip().startswith(("{", "[")) and len(text) <= LARGEST:
        with suppress(ValueError, RecursionError):
            if holds_answers(json.loads(text), is_settings=True):
                return True
    if name.endswith((".yaml", ".yml")) and len(text) <= LARGEST:
        # Aliases can make a small file stand for a huge one.
        with suppress(yaml.YAMLError, ValueError, RecursionError):
            if len(re.findall(r"\*\w", text)) < 20:
                return holds_answers(list(yaml.load_all(text, yaml.BaseLoader)), is_settings=True)
    return seems_to_hold_answers(text)
