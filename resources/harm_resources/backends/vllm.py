"""Models in this process, through vLLM's engine."""

import gc
import importlib.util
import json
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, field_validator

from harm_resources.backends.base import TOP_TOKENS, Backend, Finish, ModelRef, Reply, Request
from harm_resources.backends.batching import empty_device_cache
from harm_resources.backends.prompting import Prompter, loading
from harm_resources.backends.settings import BackendSettings
from harm_resources.errors import HarmError, require_extra

if TYPE_CHECKING:
    import psutil

# The only values that vLLM takes for `max_lora_rank`.
_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
_SECONDS_TO_EXIT = 30
# As `max_model_len`: the model's own context, or as much of it as the cache has room for.
FIT_TO_MEMORY = -1


class VllmSettings(BackendSettings):
    kind: Literal["vllm"] = "vllm"
    # GPUs for each copy of the model.
    tensor_parallel_size: int = Field(default=1, gt=0)
    # As in vLLM.
    gpu_memory_utilization: float = Field(default=0.9, gt=0, le=1)
    # The `context_length` of models that set none. Left out: their own, or as much as fits in memory. That is no part
    # of a version, so set it where different cards share a home.
    max_model_len: int | None = Field(default=None, gt=0)
    # As in vLLM.
    max_num_seqs: int | None = Field(default=None, gt=0)
    # Compute a shared start of the prompts once.
    prefix_caching: bool = True
    # As in vLLM.
    enforce_eager: bool = False
    # Further arguments of `vllm.LLM`, which are no part of a version. Logits are computed in float32, since half
    # precision ties many scores; for a checkpoint whose output layer is quantized, set `{hf_overrides: {head_dtype:
    # model}}`.
    engine_args: dict[str, Any] = Field(default_factory=dict)

    hosted = False
    paid = False
    adapters = True
    quantizations = None
    libraries = ("vllm",)

    @field_validator("engine_args")
    @classmethod
    def _reject_model_arguments(cls, args: dict[str, Any]) -> dict[str, Any]:
        versioned = {"model", "tokenizer", "revision", "dtype", "quantization", "trust_remote_code"}
        if found := sorted(versioned & args.keys()):
            raise ValueError(f"'{found[0]}' can change scores, so set it on the metric or model instead")
        return args

    def create(self) -> "VllmBackend":
        return VllmBackend(self)

    def identity(self) -> str:
        return self.kind

    def default_context(self) -> int | None:
        return self.max_model_len

    def harness_model(self, model: ModelRef, *, seed: int, max_length: int | None) -> tuple[str, dict[str, Any]]:
        _prepare("Running lm-evaluation-harness on vLLM")
        arguments = {"pretrained": model.name, "seed": seed, **_arguments(self, model, max_length)}
        if model.adapter:
            arguments["lora_local_path"] = str(model.adapter)
        # The harness takes the context under either name, but not both.
        return "vllm", arguments | {"max_length": None}

    def replica_gpus(self, most: int) -> int:
        wanted = self.tensor_parallel_size * self.engine_args.get("pipeline_parallel_size", 1)
        if wanted > max(most, 1):
            raise HarmError(
                f"One replica needs {wanted} GPUs on one node, but no node of the Ray cluster has more than "
                f"{most}. Lower `tensor_parallel_size`, or add a larger node."
            )
        return min(wanted, most)

    def replica_batch(self) -> int:
        # vLLM batches by itself, and is fast only with hundreds of requests in hand.
        return 512

    def for_replica(self) -> Self:
        if self.tensor_parallel_size == 1:
            return self
        # The replica already holds its GPUs; vLLM must not ask Ray for more.
        return self.model_copy(update={"engine_args": {"distributed_executor_backend": "mp", **self.engine_args}})


class VllmBackend(Backend[VllmSettings]):
    def __init__(self, settings: VllmSettings) -> None:
        super().__init__(settings)
        self._model: ModelRef | None = None
        self._engine: Any = None
        self._adapter: Any = None
        self._processes: set[psutil.Process] = set()
        self._prompter: Prompter

    def run(self, model: ModelRef, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        if not requests:
            return
        if model != self._model:
            self.close()
            self._load(model)
        prompts, too_long = self._prompter.fit(requests, self._engine.model_config.max_model_len)
        yield from too_long
        running: dict[str, int] = {}
        try:
            for index, ids in prompts.items():
                name = uuid.uuid4().hex
                try:
                    parameters = _parameters(requests[index])
                    self._engine.add_request(
                        name,
                        {"type": "token", "prompt_token_ids": ids},
                        parameters,
                        lora_request=self._adapter,
                    )
                    running[name] = index
                except Exception as error:
                    # A rejected request is a ValueError in older releases.
                    if not (isinstance(error, ValueError) or "Validation" in type(error).__name__):
                        raise self._stopped(error) from error
                    yield index, Reply(finish=Finish.ERROR, note=str(error)[:300])
            # Stepping the engine, where `LLM.generate` would wait for all, lets each reply be saved at once.
            while running:
                for output in self._step():
                    if output.finished and output.request_id in running:
                        index = running.pop(output.request_id)
                        yield index, self._reply(len(prompts[index]), output.outputs[0])
        finally:
            if running and self._engine:
                # The engine may be what failed.
                with suppress(Exception):
                    self._engine.abort_request(list(running))

    def close(self) -> None:
        engine, self._engine, self._model = self._engine, None, None
        if engine is not None:
            engine.engine_core.shutdown()
            # vLLM signals its processes and returns, but their memory is free only once they have gone.
            deadline = time.monotonic() + _SECONDS_TO_EXIT
            while any(map(_alive, self._processes)) and time.monotonic() < deadline:
                time.sleep(0.1)
            del engine
            gc.collect()
            empty_device_cache()

    def _step(self) -> list[Any]:
        try:
            return self._engine.step()
        # vLLM's errors differ from one release to the next.
        except Exception as error:
            raise self._stopped(error) from error

    def _stopped(self, error: Exception) -> HarmError:
        self.close()
        return HarmError(
            f"The vLLM engine stopped: {str(error)[:300]} "
            "If memory ran out, lower `gpu_memory_utilization` or `max_num_seqs`."
        )

    def _reply(self, read: int, output: Any) -> Reply:
        if output.finish_reason not in ("stop", "length"):
            return Reply(finish=Finish.ERROR, note=f"vLLM ended the request: {output.finish_reason}")
        tops = ([(token, entry.logprob) for token, entry in top.items()] for top in output.logprobs or ())
        return self._prompter.reply(read, list(output.token_ids), tops, Finish(output.finish_reason))

    def _load(self, model: ModelRef) -> None:
        _prepare("A vllm backend")
        arguments, earlier = _arguments(self.settings, model, model.context_length), _engine_processes()
        with loading(model) as source:
            _require_devices(self.settings.tensor_parallel_size)
            from vllm import LLM
            from vllm.lora.request import LoRARequest

            self._adapter = LoRARequest("adapter", 1, str(model.adapter)) if model.adapter else None
            try:
                llm = LLM(model.name, **source, **arguments)
            except TypeError as error:
                raise ValueError(f"{error}. Check `engine_args`.") from error
        self._engine, self._model = llm.llm_engine, model
        self._processes = _engine_processes() - earlier
        self._prompter = Prompter(llm.get_tokenizer(), model.name)


def _prepare(purpose: str) -> None:
    require_extra("gpu", purpose, "vllm")
    os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
    os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")
    # A fork of a process with threads, as every run is, can deadlock.
    os.environ.setdefault("VLLM_WORKER_MULTIPROC_METHOD", "spawn")


def _arguments(settings: VllmSettings, model: ModelRef, context: int | None) -> dict[str, Any]:
    """For `vllm.LLM`, whether we start it or the harness does."""
    arguments: dict[str, Any] = {
        "tokenizer_revision": model.revision,
        "dtype": model.dtype,
        "quantization": _quantization(model),
        "max_model_len": context or FIT_TO_MEMORY,
        "tensor_parallel_size": settings.tensor_parallel_size,
        "gpu_memory_utilization": settings.gpu_memory_utilization,
        "max_num_seqs": settings.max_num_seqs,
        "enable_prefix_caching": settings.prefix_caching,
        "enforce_eager": settings.enforce_eager,
    }
    if model.adapter:
        arguments |= {"enable_lora": True, "max_lora_rank": _rank_limit(model.adapter)}
    arguments = {name: value for name, value in arguments.items() if value is not None} | settings.engine_args
    if isinstance(overrides := arguments.get("hf_overrides", {}), dict):
        # Half-precision logits leave so few distinct scores that many rows tie.
        arguments["hf_overrides"] = {"head_dtype": "float32", **overrides}
    return arguments


def _quantization(model: ModelRef) -> str | None:
    if model.quantization == "8bit":
        raise HarmError(f"vLLM has no `quantization: 8bit` for {model.name}. Set `fp8`, or use a transformers backend.")
    if model.quantization not in ("4bit", "bitsandbytes"):
        return model.quantization
    # bitsandbytes left vLLM for a plugin in 0.28.
    if not importlib.util.find_spec("vllm_bnb_plugin"):
        raise HarmError(
            f"vLLM needs a plugin for `quantization: {model.quantization}` of {model.name}: run "
            "`pip install vllm-bnb-plugin`. Or set `fp8`, or name an AWQ or GPTQ checkpoint as the model."
        )
    return "bitsandbytes"


def _rank_limit(adapter: Path) -> int:
    rank = json.loads((adapter / "adapter_config.json").read_text(encoding="utf-8"))["r"]
    return next((limit for limit in _LORA_RANKS if limit >= rank), rank)


def _engine_processes() -> set["psutil.Process"]:
    import psutil

    found = set()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if child.name().startswith("VLLM"):
                found.add(child)
    return found


def _alive(process: "psutil.Process") -> bool:
    import psutil

    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _require_devices(wanted: int) -> None:
    from vllm.platforms import current_platform

    if not current_platform.device_type:
        raise HarmError("vLLM finds no GPU here: use a backend of `kind: transformers`, which runs on a CPU too.")
    if current_platform.is_cuda_alike() and (found := current_platform.device_count()) < wanted:
        raise HarmError(f"vLLM finds {found} GPUs here: lower `tensor_parallel_size` from {wanted}.")


def _parameters(request: Request) -> Any:
    from vllm.sampling_params import RequestOutputKind, SamplingParams

    return SamplingParams(
        max_tokens=request.max_tokens,
        temperature=request.temperature,
        top_p=request.top_p,
        seed=request.seed if request.temperature else None,
        logprobs=TOP_TOKENS if request.logprobs else None,
        detokenize=False,
        output_kind=RequestOutputKind.FINAL_ONLY,
    )
