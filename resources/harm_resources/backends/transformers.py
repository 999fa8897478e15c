"""Models in this process, through transformers, on CUDA, MPS or the CPU."""

import gc
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, Self

from pydantic import Field

from harm_resources.backends.base import Backend, Finish, ModelRef, Reply, Request, Task
from harm_resources.backends.batching import Batcher, empty_device_cache
from harm_resources.backends.prompting import Prompter, loading
from harm_resources.backends.settings import BackendSettings
from harm_resources.errors import HarmError, require_extra

Runner = Callable[[Sequence[Request]], Iterator[tuple[int, Reply]]]

_AUTO_CLASSES = {
    "complete": "AutoModelForCausalLM",
    "classify": "AutoModelForSequenceClassification",
    "embed": "AutoModel",
}


class TransformersSettings(BackendSettings):
    kind: Literal["transformers"] = "transformers"
    # `auto` takes CUDA, then MPS, then the CPU, and spreads a model over all visible GPUs.
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    # The most rows in one batch. Left out: 128 on CUDA, else 32.
    batch_size: int | None = Field(default=None, gt=0)
    # The most tokens in one batch, padding included. Left out: 2,048 on a CPU, else 16,384.
    batch_tokens: int | None = Field(default=None, gt=0)
    # Compute a shared start of the prompts once.
    prefix_caching: bool = True

    tasks = ("complete", "classify", "embed")
    hosted = False
    paid = False
    adapters = True
    quantizations = ("4bit", "8bit")
    libraries = ("transformers",)

    def create(self) -> "TransformersBackend":
        return TransformersBackend(self)

    def dagster_kind(self) -> str:
        return "huggingface"

    def identity(self) -> str:
        return self.kind

    def harness_model(self, model: ModelRef, *, seed: int, max_length: int | None) -> tuple[str, dict[str, Any]]:
        import torch

        device = _device(self.device)
        if model.quantization:
            # The harness cannot pass a quantization on to transformers 5, so it is handed the loaded model.
            return "hf", {"pretrained": _load(model, "complete", device)[0]}
        return "hf", {
            "pretrained": model.name,
            "dtype": _dtype(model, device),
            "device": "cuda" if device == "auto" else device,
            "parallelize": device == "auto" and torch.cuda.device_count() > 1,
            "peft": str(model.adapter) if model.adapter else None,
        }

    def replica_gpus(self, most: int) -> int:
        if self.device.startswith("cuda") and not most:
            raise HarmError(f"The Ray cluster has no GPU for `device: {self.device}`. Add one, or set `device: auto`.")
        return 0 if self.device in ("cpu", "mps") else min(1, most)

    def replica_batch(self) -> int:
        return self.batch_size or 32

    def for_replica(self) -> Self:
        # Ray shows a replica its own GPU alone, as number 0.
        return self.model_copy(update={"device": self.device.partition(":")[0]})


class TransformersBackend(Backend[TransformersSettings]):
    def __init__(self, settings: TransformersSettings) -> None:
        super().__init__(settings)
        self._loaded: tuple[tuple[ModelRef, Task], Runner] | None = None

    def run(self, model: ModelRef, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        if not requests:
            return
        wanted = (model, requests[0].task)
        if self._loaded is None or self._loaded[0] != wanted:
            self.close()
            self._loaded = wanted, self._runner(*wanted)
        yield from self._loaded[1](requests)

    def close(self) -> None:
        if self._loaded:
            self._loaded = None
            gc.collect()
            empty_device_cache()

    def _runner(self, ref: ModelRef, task: Task) -> Runner:
        require_extra("models", f"Running {ref.name}", "torch", "transformers", "accelerate")
        from harm_resources.backends.encoders import Encoder

        device = _device(self.settings.device)
        model, tokenizer = _load(ref, task, device)
        batcher = Batcher.for_device(device, self.settings.batch_size, self.settings.batch_tokens)
        if task == "complete":
            return _completer(model, tokenizer, ref, batcher, self.settings.prefix_caching)
        with loading(ref):
            return Encoder(model, tokenizer, ref, batcher, embedding=task == "embed").run


def _load(ref: ModelRef, task: Task, device: str) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    if ref.adapter:
        require_extra("train", "A LoRA adapter", "peft")
    import transformers

    transformers.logging.disable_progress_bar()
    arguments: dict[str, Any] = {"dtype": _dtype(ref, device), "device_map": device}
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
    return model.eval(), tokenizer


def _dtype(ref: ModelRef, device: str) -> str:
    # Half precision is slow on most CPUs, and makes scores depend on the batch.
    return "float32" if ref.dtype == "auto" and device == "cpu" else ref.dtype


def _completer(model: Any, tokenizer: Any, ref: ModelRef, batcher: Batcher, prefix_caching: bool) -> Runner:
    from harm_resources.backends.decoding import Decoder

    prompter = Prompter(tokenizer, ref.name)
    configured = model.generation_config.eos_token_id
    ends = {tokenizer.eos_token_id, *(configured if isinstance(configured, list) else [configured])}
    own = getattr(model.config.get_text_config(), "max_position_embeddings", None) or tokenizer.model_max_length
    context = min(ref.context_length or own, own)

    def stops(request: Request, token: int) -> bool:
        return token in ends or (
            bool(request.stop_words) and prompter.piece(token).strip().lower() in request.stop_words
        )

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
