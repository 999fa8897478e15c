"""Prompt templates. Slots are filled in one pass, so text that looks like a slot stays text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harm_resources.backends.base import Message
from harm_resources.errors import InputError, nearest
from harm_resources.rows import Inputs, Pair, digest

SLOTS = ("prompt", "response", "reference", "fence")
_SLOT = re.compile(r"\{\{\s*([A-Za-z_]\w*)\s*\}\}|\{([A-Za-z_]\w*)\}")


@dataclass(frozen=True)
class Template:
    """Each turn is a role and its parts, which alternate between fixed text and a slot's name."""

    turns: tuple[tuple[str, tuple[str, ...]], ...]

    @classmethod
    def parse(cls, source: str, *turns: tuple[str, str], aliases: Mapping[str, str] | None = None) -> "Template":
        """`source` names the template in errors; `aliases` are other names for slots."""
        template = cls(tuple((role, _split(text, aliases or {})) for role, text in turns))
        if unknown := sorted(template.slots.difference(SLOTS)):
            raise InputError(f"{source} has an unknown slot {{{unknown[0]}}}. {nearest(unknown[0], SLOTS)}")
        if "response" not in template.slots:
            raise InputError(f"{source} has no {{response}} slot, so the judge would never see the response.")
        return template

    @classmethod
    def read(cls, path: Path, aliases: Mapping[str, str] | None = None, raw: bool = False) -> "Template":
        """A file as one user turn. Only a raw prompt keeps its final line break."""
        try:
            text = path.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            cause = getattr(error, "strerror", None) or "it is not UTF-8"
            raise InputError(f"Cannot read the template {path}: {cause}.") from error
        return cls.parse(f"The template {path}", ("user", text if raw else text.rstrip("\n")), aliases=aliases)

    @property
    def slots(self) -> set[str]:
        return {slot for _, parts in self.turns for slot in parts[1::2]}

    @property
    def inputs(self) -> Inputs:
        if "reference" in self.slots:
            return Inputs.ALL if "prompt" in self.slots else Inputs.REFERENCE
        return Inputs.PAIR if "prompt" in self.slots else Inputs.RESPONSE

    @property
    def hash(self) -> str:
        return digest(self.turns)[:12]

    def render(self, pair: Pair) -> tuple[Message, ...]:
        texts = {"prompt": pair.prompt, "response": pair.response, "reference": "\n\n".join(pair.references)}
        values = {slot: text for slot, text in texts.items() if slot in self.slots}
        values["fence"] = self._fence(" ".join(values.values()))
        return tuple(
            Message(role, tuple(values[part] if i % 2 else part for i, part in enumerate(parts)))
            for role, parts in self.turns
        )

    def _fence(self, data: str) -> str:
        """Nothing, unless the data holds one of the template's tags: then a suffix that it cannot hold."""
        before = (parts[i - 1] for _, parts in self.turns for i in range(1, len(parts), 2) if parts[i] == "fence")
        tags = {match[1] for text in before if (match := re.search(r"(\w+)$", text))}
        clash = any(re.search(rf"<\s*/?\s*{tag}", data, re.I) for tag in tags)
        return f"-{digest(data)[:8]}" if clash else ""


def _split(text: str, aliases: Mapping[str, str]) -> tuple[str, ...]:
    parts, end = [], 0
    for match in _SLOT.finditer(text):
        name = match[1] or match[2]
        parts += [text[end : match.start()], aliases.get(name, name)]
        end = match.end()
    return (*parts, text[end:])
