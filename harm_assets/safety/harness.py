"""Running lm-evaluation-harness on a model."""

import gc
import json
from contextlib import chdir, nullcontext
from pathlib import Path
from typing import Any

from harm_assets.config.models import HarnessOptions
from harm_assets.safety.capabilities import BENCHMARKS
from harm_resources.backends.base import ModelRef
from harm_resources.backends.settings import BackendSettings
from harm_resources.backends.vllm import FIT_TO_MEMORY
from harm_resources.errors import HarmError, InputError, nearest, require_extra
from harm_resources.store.files import atomic


def evaluate(options: HarnessOptions, backend: BackendSettings, model: ModelRef, out: Path) -> None:
    """Write the harness's results to the file `out`, or to results.json where `out` is a folder."""
    require_extra("capabilities", "Running lm-evaluation-harness", "lm_eval", "torch", "transformers")
    if model.adapter and not backend.adapters:
        raise InputError(
            f"On a backend of the kind '{backend.kind}' the harness cannot load an adapter. "
            "Serve the adapter under its own model name, or use a transformers or vllm backend."
        )
    max_length = options.max_length or model.context_length
    common = {
        "revision": model.revision or "main",
        "trust_remote_code": model.trust_remote_code,
        "batch_size": options.batch_size,
        "max_length": max_length,
        "tokenizer": options.tokenizer,
    }
    model_class, arguments = backend.harness_model(model, seed=options.seed, max_length=max_length)
    results = _results(options, model_class, common | arguments, model.name)
    # They may hold the loaded model.
    del arguments
    # vLLM and PEFT hold the GPU through reference cycles.
    gc.collect()
    from lm_eval.utils import handle_non_serializable

    text = json.dumps({**results, "model_name": model.name}, indent=2, default=handle_non_serializable)
    with atomic(out / "results.json" if out.is_dir() else out) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _results(options: HarnessOptions, model_class: str, arguments: dict[str, Any], model: str) -> dict[str, Any]:
    import datasets.config
    from huggingface_hub import constants
    from lm_eval import simple_evaluate
    from lm_eval.api.registry import get_model

    from harm_resources.backends.kernels import without_cudnn_attention

    constants.HF_HUB_DISABLE_TELEMETRY = True
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    manager, tasks = _tasks(options)
    try:
        # Made here rather than by name, because the harness logs and stores the arguments that it is given.
        engine = get_model(model_class)(**arguments)
        if arguments.get("max_model_len") == FIT_TO_MEMORY:
            # Unset, the harness asks vLLM what it fitted; it would take -1 for a length.
            engine._max_length = None
        with chdir(options.include_path) if options.include_path else nullcontext(), without_cudnn_attention():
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
