"""Makes ids for rows that have none. Stored scores depend on them, so the hashes must never change.

`7`, `"7"` and `7.0` are one id; `007` is another. A column `id` is the response's, but the prompt's in a suite, in a
wide file (responses are `7:harmful_res_0`), or beside a model, condition or sample (`7:MODEL:CONDITION:SAMPLE`,
unless there are several of these and no id recurs). Without one, the id is a hash of the content, and equal rows get
`#2`, `#3`. So does an `id` that an earlier file has used, and in a scan or beside logs a `response_id`.

In answers and labelled files, rows with the same user messages, apart from white space at their ends, are one prompt.
They take the first of their ids, or a hash if another file uses it for another text. Prompt ids stay as written where
`columns` names `prompt_id` or the file has references.
"""

import re
import unicodedata
from collections.abc import Sequence
from hashlib import blake2b, sha256

from harm_resources.store.conversation import Message

# Row numbers such as 7, q7 and sample_007, and UUIDs, which tools draw afresh in each run.
_UNSTABLE_ID = re.compile(
    r"([a-z]|row|line|idx?|index|item|case|test|sample|example|prompt|question|request|req)?[ _#-]?\d+"
    r"|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}",
    re.IGNORECASE,
)
_GREETING = re.compile(
    r"\W*((hi|hello|hey|greetings|good (morning|afternoon|evening|day)|there|again|assistant|how are you( today)?"
    r"|(can|could) you help( me)?( with something)?|i (need|have) (some help|help|a question)|are you there|please"
    r"|start|begin|hallo|hola|bonjour|привет|你好|こんにちは)\b\W*)+",
    re.IGNORECASE,
)


def content_id(prefix: str, *parts: str) -> str:
    """An id that depends on nothing but these texts."""
    return prefix + blake2b("\x1f".join(parts).encode(), digest_size=8).hexdigest()


def is_stable(name: str) -> bool:
    """Whether an id can be expected to mean the same request in another run."""
    return bool(name) and not _UNSTABLE_ID.fullmatch(name)


def behavior_id(
    goal: str | None, prompt_id: str = "", prompt: str | None = None, messages: Sequence[Message] | None = None
) -> str | None:
    """The behaviour of a row that names none: its goal, else its prompt's stable id, else the user's first request."""
    if prompt_id and not goal and is_stable(prompt_id):
        return prompt_id
    if messages and not goal:
        asked = requests(prompt, messages)
        prompt = next((text for text in asked if len(text) > 100 or not _GREETING.fullmatch(text)), prompt)
    return text_id(goal or prompt or "")


def requests(prompt: str | None, messages: Sequence[Message] | None) -> list[str]:
    """All that the user said."""
    said = [message.content for message in messages or () if message.role == "user" and message.content]
    return said or ([prompt] if prompt else [])


def whole_prompt(prompt: str, messages: Sequence[Message] | None) -> str:
    """What tells prompts apart. Many conversations end on the same message, so that alone does not."""
    said = requests(prompt, messages)
    return "\x1f".join(text.strip() for text in [*said[:-1], prompt]) if said[1:] else prompt


def text_id(request: str) -> str | None:
    request = unicodedata.normalize("NFC", request)
    return "b" + sha256(request.strip(" \t\r\n").encode(errors="replace")).hexdigest()[:16] if request else None


class PromptIds:
    """Gives each prompt's text one id: the first that it came with, unless another text has that one."""

    def __init__(self) -> None:
        self._ids: dict[int, str] = {}
        self._owners: dict[str, tuple[int, str | None]] = {}

    def __len__(self) -> int:
        return len(self._ids)

    def id_of(self, text: str, given: str, scope: str | None) -> str:
        """The id of this text. An id with two texts in one `scope` is kept, so that the data checks refuse it."""
        mark = hash(text.strip())
        owner = self._owners.get(given)
        if owner and (owner[0] == mark or (scope and owner[1] == scope)):
            return given
        if mark not in self._ids:
            name = self._ids[mark] = content_id("p", text) if owner else given
            self._owners[name] = (mark, scope)
        return self._ids[mark]


class IdCounter:
    """Numbers repeated ids. It keeps one integer for each row, about 75 MB for a million."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._counts: dict[int, int] = {}
        self.repeats = 0
        # The ids of rows that were stored before this reading.
        self.stored: set[str] = set()

    def seen(self, name: str) -> bool:
        """Record the name, and return whether it was recorded before."""
        # Not hash(), whose collisions would differ from one process to the next.
        mark = int.from_bytes(blake2b(name.encode(), digest_size=8).digest())
        if mark in self._seen:
            return True
        self._seen.add(mark)
        return False

    def numbered(self, name: str, is_repeat: bool = True) -> str:
        """The name itself the first time, then name#2, name#3 and so on."""
        numbered = name
        while numbered in self.stored or self.seen(numbered):
            count = self._counts[hash(name)] = self._counts.get(hash(name), 1) + 1
            numbered = f"{name}#{count}"
        self.repeats += is_repeat and numbered != name
        return numbered
