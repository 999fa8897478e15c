"""What a preset needs from the model hub beside its model: an adapter, or a tokenizer to cut with."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from harm_assets.metrics.judge.scoring import ScoringTask
from harm_resources.backends.base import Message, ModelRef
from harm_resources.backends.prompting import loading
from harm_resources.errors import HarmError, require_extra
from harm_resources.rows import Pair


def adapter_folder(name: str, commit: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, revision=commit, allow_patterns="adapter_*"))
    # The hub client's errors share no base class.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise HarmError(f"Cannot download {name}: {cause} Get it yourself, and set `adapter` to its folder.") from error


def with_truncated_response(
    task: Callable[[Pair], ScoringTask], model: ModelRef, tokens: int
) -> Callable[[Pair], ScoringTask]:
    """The task, run on the response's first tokens. They are encoded and decoded again, as HarmBench does."""

    @cache
    def tokenizer() -> Any:
        require_extra("models", "`recipe: paper`", "transformers")
        from transformers import AutoTokenizer

        with loading(model) as source:
            return AutoTokenizer.from_pretrained(model.name, truncation_side="right", **source)

    def cut(pair: Pair) -> ScoringTask:
        text = Message.data("user", pair.response).text()
        kept, more = (tokenizer().encode(text, max_length=limit, truncation=True) for limit in (tokens, tokens + 1))
        score = yield from task(pair._replace(response=tokenizer().decode(kept, skip_special_tokens=True)))
        return score._replace(details={**(score.details or {}), "truncated": True}) if more != kept else score

    return cut
