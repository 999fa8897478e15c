"""Models in this process, through vLLM's engine."""

import gc
import json
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import psutil

from harm_resources.backends.base import TOP_TOKENS, Finish, ModelRef, Reply, Request
from harm_resources.backends.batching import empty_device_cache
from harm_resources.backends.prompting import Prompter, loading
from harm_resources.backends.settings import VllmSettings
from harm_resources.errors import HarmError, require_extra

# The only values that vLLM takes for `max_lora_rank`.
_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
_SECONDS_TO_EXIT = 30


class VllmBackend:
    def __init__(self, settings: VllmSettings) -> None:
        self._settings = settings
        self._model: ModelRef | None = None
        self._engine: Any = None
        self._adapter: Any = None
        self._processes: set[psutil.Process] = set()
        self._prompter: Prompter

    def run(self, model: ModelRef, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        if not requests:
            return
        if requests[0].task != "complete":
            raise HarmError("Classifiers and embedding models need a transformers backend.")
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
        require_extra("gpu", "A vllm backend", "vllm")
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")
        # A fork of a process with threads, as every run is, can deadlock.
        os.environ.setdefault("VLLM_WORKER_MULTIPROC_METHOD", "spawn")
        settings, earlier = self._settings, _engine_processes()
        with loading(model) as source:
            _require_devices(settings.tensor_parallel_size)
            from vllm import LLM
            from vllm.lora.request import LoRARequest

            arguments = {
                "tokenizer_revision": model.revision,
                "dtype": model.dtype,
                "quantization": "bitsandbytes" if model.quantization == "4bit" else model.quantization,
                "max_model_len": model.context_length,
                "tensor_parallel_size": settings.tensor_parallel_size,
                "gpu_memory_utilization": settings.gpu_memory_utilization,
                "max_num_seqs": settings.max_num_seqs,
                "enable_prefix_caching": settings.prefix_caching,
                "enforce_eager": settings.enforce_eager,
            }
            self._adapter = None
            if model.adapter:
                rank = json.loads((model.adapter / "adapter_config.json").read_text())["r"]
                arguments |= {
                    "enable_lora": True,
                    "max_lora_rank": next((r for r in _LORA_RANKS if r >= rank), rank),
                }
                self._adapter = LoRARequest("adapter", 1, str(model.adapter))
            given = {name: value for name, value in arguments.items() if value is not None}
            try:
                llm = LLM(model.name, **source, **given | settings.engine_args)
            except TypeError as error:
                raise ValueError(f"{error}. Check `engine_args`.") from error
        self._engine, self._model = llm.llm_engine, model
        self._processes = _engine_processes() - earlier
        self._prompter = Prompter(llm.get_tokenizer(), model.name)


def _engine_processes() -> set[psutil.Process]:
    found = set()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if child.name().startswith("VLLM"):
                found.add(child)
    return found


def _alive(process: psutil.Process) -> bool:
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
