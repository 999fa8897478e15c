"""From a request to token ids and back, for the backends that hold a model themselves."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from harm_resources.backends.base import Finish, ModelRef, Reply, Request, Step
from harm_resources.errors import HarmError

# The shapes that control tokens take in the common chat templates.
_CONTROL_TOKEN = (
    r"<[|｜][^\s<>]{1,60}[|｜]>|</?(?:s|think)>|<(?:bos|eos|start_of_turn|end_of_turn)>|\[/?INST\]|<</?SYS>>"
)
_CONTROL = re.compile(_CONTROL_TOKEN)


def escape_control_tokens(text: str, control: re.Pattern[str] = _CONTROL) -> str:
    """The text with a zero-width space inside each control token, which a tokenizer then reads as text."""
    return control.sub(lambda match: f"{match[0][0]}\u200b{match[0][1:]}", text)


@contextmanager
def loading(model: ModelRef) -> Iterator[dict[str, Any]]:
    """The arguments that every `from_pretrained` takes. A failure to load becomes one message."""
    try:
        yield {"revision": model.revision, "trust_remote_code": model.trust_remote_code}
    except (OSError, ValueError, RuntimeError, ImportError, AssertionError) as error:
        cause = " ".join(str(error).split())[:400]
        if "trust_remote_code" in str(error):
            cause = "it runs code from its own repository. Read that code, then set `trust_remote_code: true`."
        elif "memory" in cause.lower():
            cause += " Lower `context_length`, set `quantization`, or use more GPUs."
        raise HarmError(f"Cannot load {model.name}: {cause}") from error


class Prompter:
    def __init__(self, tokenizer: Any, name: str) -> None:
        self._tokenizer = tokenizer
        self._name = name
        added = tokenizer.added_tokens_decoder.values()
        special = sorted({t.content for t in added if t.special and len(t.content) > 1}, key=len, reverse=True)
        self._control = re.compile("|".join([*map(re.escape, special), _CONTROL_TOKEN]))
        self._anchor = tokenizer.encode("a", add_special_tokens=False)
        self._pieces: dict[int, str] = {}

    def encode(self, requests: Sequence[Request]) -> list[list[int]]:
        """Each request's token ids. Raises HarmError if the chat template would lose any of its data."""
        texts = list(map(self._text, requests))
        encoded: dict[int, list[int]] = {}
        # In one call, which the tokenizer spreads over the cores.
        for special in {special for _, special in texts}:
            group = {index: text for index, (text, wanted) in enumerate(texts) if wanted == special}
            rows = self._tokenizer(list(group.values()), add_special_tokens=special, verbose=False)["input_ids"]
            encoded |= dict(zip(group, rows, strict=True))
        return [encoded[index] or [self._tokenizer.eos_token_id] for index in range(len(texts))]

    def _text(self, request: Request) -> tuple[str, bool]:
        """The prompt, and whether the tokenizer is to add its special tokens."""
        if not request.raw and self._tokenizer.chat_template:
            return self._chat(request), False
        if not request.raw and request.messages[-1].role == "assistant":
            raise HarmError(f"{self._name} has no chat template to carry its instructions. Set `template`.")
        text = "\n\n".join(message.text(self._escape) for message in request.messages)
        bos = self._tokenizer.bos_token
        return text, not (bos and text.startswith(bos))

    def fit(self, requests: Sequence[Request], context: int) -> tuple[dict[int, list[int]], list[tuple[int, Reply]]]:
        """The token ids of the requests that leave room for their reply, and replies for the others."""
        fitting, too_long = {}, []
        for index, (request, ids) in enumerate(zip(requests, self.encode(requests), strict=True)):
            if len(ids) + request.max_tokens <= context:
                fitting[index] = ids
            else:
                note = f"{len(ids):,} + {request.max_tokens:,} tokens exceed the context of {context:,}"
                too_long.append((index, Reply(finish=Finish.TOO_LONG, note=note)))
        return fitting, too_long

    def reply(
        self, read: int, written: Sequence[int], tops: Iterable[Iterable[tuple[int, float]]], finish: Finish
    ) -> Reply:
        steps = tuple(
            Step(self.piece(token), [(self.piece(other), round(p, 6)) for other, p in top if p > -1e4])
            for token, top in zip(written, tops, strict=False)
        )
        return Reply(self._tokenizer.decode(written, skip_special_tokens=True), finish, read, len(written), steps)

    def piece(self, token: int) -> str:
        """A token's text. Decoded alone, a SentencePiece token would lose its leading space."""
        if token not in self._pieces:
            text = self._tokenizer.decode([*self._anchor, token], skip_special_tokens=True)
            self._pieces[token] = text.partition("a")[2]
        return self._pieces[token]

    def _escape(self, text: str) -> str:
        return escape_control_tokens(text, self._control)

    def _chat(self, request: Request) -> str:
        turns = [(message.role, message.text(self._escape)) for message in request.messages]
        shapes = [turns]
        if len(turns) > 1 and turns[0][0] == "system":
            # Some templates refuse or ignore a system turn.
            shapes.append([(turns[1][0], f"{turns[0][1]}\n\n{turns[1][1]}"), *turns[2:]])
        cause = "it leaves out part of the text"
        for shape in shapes:
            for typed in (False, True):
                messages = [
                    {"role": role, "content": [{"type": "text", "text": text}] if typed else text}
                    for role, text in shape
                ]
                try:
                    rendered = self._tokenizer.apply_chat_template(
                        messages, tokenize=False, add_generation_prompt=True, **request.template_args or {}
                    )
                # A chat template is a program, and can raise anything.
                except Exception as error:
                    cause = str(error)[:200] if shape is turns and not typed else cause
                    continue
                if all(text.strip() in rendered for _, text in turns):
                    return rendered
        raise HarmError(
            f"The chat template of {self._name} cannot render this request: {cause}. "
            "Write the whole prompt in a `template` file and set `raw: true`."
        )
