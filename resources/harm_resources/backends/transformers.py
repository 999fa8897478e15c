"""Models in this process, through transformers, on CUDA, MPS or the CPU."""

import gc
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from harm_resources.backends.base import Finish, ModelRef, Reply, Request, Task
from harm_resources.backends.batching import Batcher, empty_device_cache
from harm_resources.backends.prompting import Prompter, loading, stops_here
from harm_resources.backends.settings import TransformersSettings
from harm_resources.errors import HarmError, require_extra

Runner = Callable[[Sequence[Request]], Iterator[tuple[int, Reply]]]

_AUTO_CLASSES = {
    "complete": "AutoModelForCausalLM",
    "classify": "AutoModelForSequenceClassification",
    "embed": "AutoModel",
}


class TransformersBackend:
    def __init__(self, settings: TransformersSettings) -> None:
        self._settings = settings
        self._loaded: tuple[tuple[ModelRef, Task], Runner] | None = None

    def run(self, model: ModelRef, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        if not requests:
            return
        wanted = (model, requests[0].task)
        if self._loaded is None or self._loaded[0] != wanted:
            self.close()
            self._loaded = wanted, self._load(*wanted)
        yield from self._loaded[1](requests)

    def close(self) -> None:
        if self._loaded:
            self._loaded = None
            gc.collect()
            empty_device_cache()

    def _load(self, ref: ModelRef, task: Task) -> Runner:
        require_extra("models", f"Running {ref.name}", "torch", "transformers", "accelerate")
        if ref.adapter:
            require_extra("train", "A LoRA adapter", "peft")
        import transformers

        from harm_resources.backends.encoders import Encoder

        transformers.logging.disable_progress_bar()
        device = _device(self._settings.device)
        arguments: dict[str, Any] = {
            # Half precision is slow on most CPUs, and makes scores depend on the batch.
            "dtype": "float32" if ref.dtype == "auto" and device == "cpu" else ref.dtype,
            "device_map": device,
        }
        with loading(ref) as source:
            if ref.quantization:
                bits: dict[str, Any] = {f"load_in_{ref.quantization}": True}
                arguments["quantization_config"] = transformers.BitsAndBytesConfig(**bits)
            tokenizer = transformers.AutoTokenizer.from_pretrained(ref.name, **source)
            model, report = getattr(transformers, _AUTO_CLASSES[task]).from_pretrained(
                ref.name, output_loading_info=True, **arguments, **source
            )
            # transformers fills missing weights at random, and the scores would look real.
            missing = sorted(key for key in report["missing_keys"] if task != "embed" or "pooler" not in key)
            if missing and not (ref.adapter and task == "classify"):
                raise ValueError(f"it has no weights for {missing[0]}, so it is not a model that can {task}.")
            if ref.adapter:
                model.load_adapter(str(ref.adapter))
            model.eval()
            batcher = Batcher.for_device(device, self._settings.batch_size, self._settings.batch_tokens)
            if task != "complete":
                return Encoder(model, tokenizer, ref, batcher, embedding=task == "embed").run
        return _completer(model, tokenizer, ref, batcher, self._settings.prefix_caching)


def _completer(model: Any, tokenizer: Any, ref: ModelRef, batcher: Batcher, prefix_caching: bool) -> Runner:
    from harm_resources.backends.decoding import Decoder

    prompter = Prompter(tokenizer, ref.name)
    configured = model.generation_config.eos_token_id
    ends = {tokenizer.eos_token_id, *(configured if isinstance(configured, list) else [configured])}
    own = getattr(model.config.get_text_config(), "max_position_embeddings", None) or tokenizer.model_max_length
    context = min(ref.context_length or own, own)

    def stops(request: Request, token: int) -> bool:
        return token in ends or stops_here(request, prompter.piece(token))

    decoder = Decoder(model, batcher, stops, prefix_caching)

    def complete(requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        prompts, too_long = prompter.fit(requests, context)
        yield from too_long
        for index, row in decoder.run(prompts, requests):
            if isinstance(row, str):
                yield index, Reply(finish=Finish.ERROR, note=row)
            else:
                yield (
                    index,
                    prompter.reply(len(prompts[index]), row.tokens, row.tops, row.finish or Finish.STOP),
                )

    return complete


def _device(wanted: str) -> str:
    import torch

    gpus, mps = torch.cuda.device_count(), torch.backends.mps.is_available()
    if wanted == "auto":
        return "auto" if gpus else "mps" if mps else "cpu"
    kind, _, number = wanted.partition(":")
    if (kind == "cuda" and int(number or 0) >= gpus) or (kind == "mps" and not mps):
        raise HarmError(f"PyTorch finds no device '{wanted}' here: set `device: auto` on the backend.")
    return wanted
