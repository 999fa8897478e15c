"""Spells the option that a message recommends, so that it can be copied."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

_PLAIN_YAML = re.compile(r"(?!(?i:yes|no|on|off|true|false|null)$)[^\W\d][\w.-]*( [\w.-]+)*")


class Hints(NamedTuple):
    """As flags of `scan`, or else as a dataset's keys in the config."""

    as_flags: bool = False

    def columns(self, names: Mapping[str, str | list[str]]) -> str:
        if self.as_flags:
            pairs = ((field, name) for field, own in names.items() for name in ([own] if isinstance(own, str) else own))
            return " ".join(f"--column {shlex.quote(f'{field}={name}')}" for field, name in pairs)
        return f"columns: {{{', '.join(f'{field}: {_yaml(name)}' for field, name in names.items())}}}"

    def records(self, path: str) -> str:
        return f"--records {shlex.quote(path)}" if self.as_flags else f"records: {_yaml(path)}"


def _yaml(name: str | list[str]) -> str:
    if isinstance(name, list):
        return f"[{', '.join(map(_yaml, name))}]"
    return name if _PLAIN_YAML.fullmatch(name) else json.dumps(name, ensure_ascii=False)
