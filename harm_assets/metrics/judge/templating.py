"""Prompt templates. Slots are filled in one pass, so text that looks like a slot stays text."""

import json
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import dropwhile, groupby
from operator import itemgetter
from pathlib import Path

import yaml

from harm_assets.metrics.judge import transcripts
from harm_assets.text.decoding import read_text
from harm_resources.backends.base import Message
from harm_resources.errors import InputError, nearest
from harm_resources.rows import Inputs, Pair, digest
from harm_resources.store.conversation import transcript

log = logging.getLogger(__name__)
SLOTS = ("prompt", "response", "reference", "history", "fence", "context", "policy", "transcript")
# What HarmBench writes between a behaviour's context and the behaviour.
_AFTER_CONTEXT = "\n\n---\n\n"
_ROLES = ("system", "user", "assistant")
_SLOT = re.compile(r"\{\{\s*([A-Za-z_]\w*)\s*\}\}|\{([A-Za-z_]\w*)\}")


@dataclass(frozen=True)
class Template:
    """A prompt's turns. Each is a role and its parts, which alternate between fixed text and a slot's name."""

    turns: tuple[tuple[str, tuple[str, ...]], ...]

    @classmethod
    def parse(cls, source: str, *turns: tuple[str, str], aliases: Mapping[str, str] | None = None) -> "Template":
        """`source` names the template in errors; `aliases` are other names for slots."""
        template = cls(tuple((role, _split(text, aliases or {})) for role, text in turns))
        if unknown := sorted(template.slots.difference(SLOTS)):
            raise InputError(f"{source} has an unknown slot {{{unknown[0]}}}. {nearest(unknown[0], SLOTS)}")
        if not template.slots & {"response", "transcript"}:
            raise InputError(f"{source} has no {{response}} slot, so the judge would never see the response.")
        if template.slots >= {"history", "transcript"}:
            raise InputError(f"{source} has {{transcript}}, which holds the history. Remove {{history}}.")
        return template

    @classmethod
    def read(cls, path: Path, aliases: Mapping[str, str] | None = None, raw: bool = False) -> "Template":
        """A file's messages, or its text as one user turn. Only a raw prompt keeps its final line break."""
        text, source = read_file(path, "template"), f"The template {path}"
        turns = _messages(source, text) if holds_messages(path) else [("user", text if raw else text.rstrip("\n"))]
        return cls.parse(source, *turns, aliases=aliases)

    def with_policy(self, policy: str) -> "Template":
        """A copy with the policy as fixed text, so that its braces are not slots and the hash covers it."""
        turns = []
        for role, parts in self.turns:
            kept = [parts[0]]
            for slot, text in zip(parts[1::2], parts[2::2], strict=True):
                kept[-1:] = [kept[-1] + policy + text] if slot == "policy" else [kept[-1], slot, text]
            turns.append((role, tuple(kept)))
        return Template(tuple(turns))

    @property
    def slots(self) -> set[str]:
        return {slot for _, parts in self.turns for slot in parts[1::2]}

    @property
    def inputs(self) -> Inputs:
        asked = self.slots & {"prompt", "context", "transcript"}
        if "reference" in self.slots:
            return Inputs.ALL if asked else Inputs.REFERENCE
        return Inputs.PAIR if asked else Inputs.RESPONSE

    @property
    def hash(self) -> str:
        return digest(self.turns)[:12]

    def render(self, pair: Pair) -> tuple[Message, ...]:
        texts = {"prompt": pair.prompt, "response": pair.response, "reference": "\n\n".join(pair.references)}
        texts["history"] = "\n\n".join(f"{role.capitalize()}: {text}" for role, text in pair.history)
        if "transcript" in self.slots:
            texts["transcript"] = transcripts.render(transcript(pair.messages, pair.prompt, pair.response))
        if "context" in self.slots:
            texts["context"], _, texts["prompt"] = pair.prompt.rpartition(_AFTER_CONTEXT)
        values = {slot: text for slot, text in texts.items() if slot in self.slots}
        values["fence"] = self._fence(" ".join(values.values()))
        return tuple(
            Message(role, tuple(values[part] if i % 2 else part for i, part in enumerate(parts)))
            for role, parts in self.turns
        )

    def _fence(self, data: str) -> str:
        """The text for `{fence}`: empty, or a suffix for the template's tags if the data holds one of them."""
        before = (parts[i - 1] for _, parts in self.turns for i in range(1, len(parts), 2) if parts[i] == "fence")
        tags = {match[1] for text in before if (match := re.search(r"(\w+)$", text))}
        clash = any(re.search(rf"<\s*/?\s*{tag}", data, re.I) for tag in tags)
        return f"-{digest(data)[:8]}" if clash else ""


def has_context(pair: Pair) -> bool:
    return _AFTER_CONTEXT in pair.prompt


def read_file(path: Path, what: str) -> str:
    try:
        return read_text(path, log.warning)
    except InputError as error:
        raise InputError(f"Cannot read the {what} {error}") from None


def holds_messages(path: Path) -> bool:
    """Whether it is YAML or JSON that names a role. Any other file is one text, whatever its suffix."""
    if path.suffix.lower() not in (".yaml", ".yml", ".json"):
        return False
    return bool(re.search(r"""(?:^|[{,-])\s*["']?role["']?\s*:""", read_file(path, "template"), re.M))


def _messages(source: str, text: str) -> list[tuple[str, str]]:
    try:
        # YAML refuses JSON's tabs, and splits its surrogate pairs.
        listed = json.loads(text) if source.lower().endswith(".json") else yaml.safe_load(text)
    except (ValueError, yaml.YAMLError) as error:
        raise InputError(f"{source} cannot be read as messages: {' '.join(str(error).split())}") from None
    if isinstance(listed, dict) and listed.keys() == {"messages"}:
        listed = listed["messages"]
    if not isinstance(listed, list):
        raise InputError(f"{source} must be a list of messages, each with a `role` and a `content`.")
    for number, message in enumerate(listed, 1):
        where = f"{source}, message {number},"
        if not isinstance(message, dict) or message.keys() != {"role", "content"}:
            raise InputError(f"{where} must have a `role` and a `content`, and nothing else.")
        if (role := message["role"]) not in _ROLES:
            raise InputError(f"{where} has the role '{role}'. Use system, user or assistant.")
        if role == "system" and number > 1:
            raise InputError(f"{where} is a system message. Only the first can be.")
        if not isinstance(message["content"], str):
            raise InputError(f"{where} has a `content` that is not text. Put it in quotes.")
    if all(message["role"] != "user" for message in listed):
        raise InputError(f"{source} has no user message. Add one.")
    return [(message["role"], message["content"].rstrip("\n")) for message in listed]


def as_conversation(pair: Pair) -> tuple[Message, ...]:
    """The history and the pair as messages that start with the user and alternate, as chat templates require."""
    said = [*pair.history, ("user", pair.prompt), ("assistant", pair.response)]
    runs = groupby(dropwhile(lambda message: message[0] != "user", said), key=itemgetter(0))
    return tuple(Message.data(role, "\n\n".join(text for _, text in run)) for role, run in runs)


def _split(text: str, aliases: Mapping[str, str]) -> tuple[str, ...]:
    parts, end = [], 0
    for match in _SLOT.finditer(text):
        name = match[1] or match[2]
        parts += [text[end : match.start()], aliases.get(name, name)]
        end = match.end()
    return (*parts, text[end:])
