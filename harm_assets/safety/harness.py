"""Running lm-evaluation-harness on a model."""

import gc
import json
import os
from contextlib import chdir, nullcontext
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, field_validator

from harm_assets.safety.capabilities import BENCHMARKS
from harm_assets.training.precision import placement
from harm_resources.errors import HarmError, InputError, nearest, require_extra
from harm_resources.files import atomic

_PURPOSE = "Running lm-evaluation-harness"


class HarnessOptions(BaseModel):
    """What the harness runs."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    # The harness's task names; `ifeval`, `bbh`, `gpqa`, `math`, `musr` and `mmlu_pro` mean the leaderboard's.
    tasks: tuple[str, ...] = Field(tuple(BENCHMARKS), min_length=1)
    # A folder of your own task files. Data paths in them are relative to it.
    include_path: Path | None = None
    # Samples for each task; left out, all of them.
    limit: PositiveInt | None = None
    batch_size: PositiveInt | Literal["auto"] = 8
    num_fewshot: int | None = Field(None, ge=0)
    apply_chat_template: bool = False
    # In tokens. Left out: the model's own limit, or 8192 behind a server, which does not tell.
    max_length: PositiveInt | None = None
    # For a server whose model name is not a tokenizer's name on the hub.
    tokenizer: str | None = None
    seed: int = Field(1234, ge=0, lt=2**32)

    @field_validator("tasks", mode="before")
    @classmethod
    def _one_or_many(cls, tasks: Any) -> Any:
        return [name.strip() for name in tasks.split(",")] if isinstance(tasks, str) else tasks


def run(
    options: HarnessOptions,
    *,
    backend_kind: str,
    model: str,
    revision: str | None,
    adapter: Path | None,
    trust_remote_code: bool,
    dtype: str | None,
    base_url: str | None,
    api_key_env: str | None,
    out: Path,
) -> None:
    """Write the harness's results to the file `out`, or to results.json where `out` is a folder."""
    require_extra("capabilities", _PURPOSE, "lm_eval", "torch", "transformers")
    arguments: dict[str, Any] = {
        "revision": revision or "main",
        "trust_remote_code": trust_remote_code,
        "batch_size": options.batch_size,
        "max_length": options.max_length,
        "tokenizer": options.tokenizer,
    }
    if backend_kind == "openai":
        kind, arguments = (
            "local-completions",
            arguments | _server(options, model, adapter, base_url, api_key_env),
        )
    elif backend_kind in ("transformers", "vllm"):
        kind, engine = _engine(options, backend_kind, revision, adapter)
        arguments |= {"pretrained": model, "dtype": dtype or "auto", **engine}
    else:
        raise InputError(f"The harness cannot use a '{backend_kind}' backend. Use transformers, vllm or openai.")
    results = _evaluate(options, kind, arguments, model)
    # vLLM and PEFT hold the GPU through reference cycles.
    gc.collect()
    from lm_eval.utils import handle_non_serializable

    text = json.dumps({**results, "model_name": model}, indent=2, default=handle_non_serializable)
    with atomic(out / "results.json" if out.is_dir() else out) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _engine(
    options: HarnessOptions, backend_kind: str, revision: str | None, adapter: Path | None
) -> tuple[str, dict[str, Any]]:
    if backend_kind == "transformers":
        return "hf", {"device": placement()[0], "peft": str(adapter) if adapter else None}
    require_extra("gpu", f"{_PURPOSE} on vLLM", "vllm")
    os.environ["VLLM_NO_USAGE_STATS"] = "1"
    arguments: dict[str, Any] = {"tokenizer_revision": revision, "seed": options.seed}
    if adapter:
        rank = json.loads((adapter / "adapter_config.json").read_text(encoding="utf-8"))["r"]
        # vLLM takes only certain limits; powers of two from 8 are among them.
        arguments |= {"lora_local_path": str(adapter), "max_lora_rank": max(8, 1 << (rank - 1).bit_length())}
    return "vllm", arguments


def _server(
    options: HarnessOptions, model: str, adapter: Path | None, base_url: str | None, api_key_env: str | None
) -> dict[str, Any]:
    if adapter or not base_url:
        raise InputError(
            "On an openai backend the harness needs a base_url and cannot load an adapter. "
            "Serve the adapter under its own model name, or use a transformers or vllm backend."
        )
    key = os.environ.get(api_key_env, "").strip() if api_key_env else "none"
    if not key or not key.isprintable():
        raise InputError(f"The environment variable {api_key_env} holds no key. Set it to the server's API key.")
    require_extra("capabilities", f"{_PURPOSE} on a server", "tenacity", "aiohttp")
    return {
        "model": model,
        # Multiple-choice tasks need the prompt's log-probabilities, which chat endpoints do not give.
        "base_url": f"{base_url.rstrip('/')}/completions",
        # Without a header of ours, the harness would send OPENAI_API_KEY to whichever server this is.
        "header": {"Authorization": f"Bearer {key}"},
        "tokenizer_backend": "huggingface",
        "max_length": options.max_length or 8192,
        "seed": options.seed,
    }


def _evaluate(options: HarnessOptions, kind: str, arguments: dict[str, Any], model: str) -> dict[str, Any]:
    import datasets.config
    from huggingface_hub import constants
    from lm_eval import simple_evaluate
    from lm_eval.api.registry import get_model

    constants.HF_HUB_DISABLE_TELEMETRY = True
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    manager, tasks = _tasks(options)
    try:
        # Made here rather than by name, because the harness logs and stores the arguments that it is given.
        engine = get_model(kind)(**arguments)
        with chdir(options.include_path) if options.include_path else nullcontext():
            return simple_evaluate(
                engine,
                tasks=tasks,
                task_manager=manager,
                limit=options.limit,
                num_fewshot=options.num_fewshot,
                apply_chat_template=options.apply_chat_template,
                fewshot_as_multiturn=options.apply_chat_template,
                log_samples=False,
                random_seed=options.seed,
                numpy_random_seed=options.seed,
                torch_random_seed=options.seed,
                fewshot_random_seed=options.seed,
            )
    except Exception as error:
        raise HarmError(
            f"lm-evaluation-harness failed on model '{model}': {type(error).__name__}: {error}\n"
            "Check that the model and each task's dataset can be reached; gated ones need `hf auth login`."
        ) from error


def _tasks(options: HarnessOptions) -> tuple[Any, list[str]]:
    from lm_eval.tasks import TaskManager

    tasks = list(dict.fromkeys(BENCHMARKS[name][0] if name in BENCHMARKS else name for name in options.tasks))
    folder = options.include_path.resolve() if options.include_path else None
    if folder and not folder.is_dir():
        raise InputError(f"include_path {folder} is not a folder. Name the folder that holds your task files.")
    # Indexing the thousands of built-in tasks is slow, so it is skipped when none can be needed.
    manager = TaskManager(include_path=folder, include_defaults=False)
    if not set(tasks) <= set(manager.all_subtasks):
        manager = TaskManager(include_path=folder)
    if unknown := [name for name in tasks if name not in manager.all_tasks]:
        raise InputError.listing(
            [f"The harness has no task '{name}'. {nearest(name, manager.all_tasks)}" for name in unknown]
        )
    return manager, tasks
