"""Turning a model's name into exactly which model it is."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from harm_resources.backends.base import ModelRef, Price
from harm_resources.backends.settings import BackendSettings
from harm_resources.errors import HarmError, InputError
from harm_resources.rows import digest
from harm_resources.store.files import sha256
from harm_resources.store.home import Home

_COMMIT = re.compile(r"[0-9a-f]{40}")
_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_HUB_SECONDS = 10
_MODEL_FILES = (
    "*.safetensors", "*model*.bin", "*config.json", "*.index.json", "*token*.json", "chat_template.*",
    "*.model", "*.tiktoken", "vocab.*", "merges.txt", "modules.json", "*.py", "*Pooling/config.json",
)  # fmt: skip


class ModelOptions(BaseModel):
    """Which model to run, and where."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    # Left out: the only one that suits, else `local`, which is transformers with its defaults.
    backend: str | None = None
    # A hub id, a folder, or a server's name for it.
    model: str | None = Field(default=None, min_length=1)
    # A hub branch, tag or commit. For a hosted model, any label: changing it starts a new version.
    revision: str | None = None
    # A folder with a LoRA adapter. It cannot be sent to a server.
    adapter: Path | None = None
    # `auto` is the checkpoint's, but float32 for transformers on a CPU.
    dtype: Literal["auto", "float32", "float16", "bfloat16"] = "auto"
    # On transformers, `4bit` or `8bit`, with bitsandbytes. On vLLM, its own names such as `fp8`, or `4bit` with
    # vllm-bnb-plugin.
    quantization: str | None = None
    # Run the code that comes with the model.
    trust_remote_code: bool = False
    # In place of the backend's.
    price: Price | None = None
    # In tokens, for request and reply together. Left out, it is the model's own. Set it for a server that cuts long
    # requests silently.
    context_length: int | None = Field(default=None, gt=0)

    def with_base(self, folder: Path) -> Self:
        """A copy whose paths, written relative to the folder, are absolute."""
        changes: dict[str, object] = {}
        if self.adapter:
            changes["adapter"] = (folder / self.adapter.expanduser()).resolve()
        if self.model and (self.model[0] in ".~" or (folder / self.model / "config.json").is_file()):
            changes["model"] = str((folder / Path(self.model).expanduser()).absolute())
        return self.model_copy(update=changes)


def check_model(options: ModelOptions, settings: BackendSettings) -> None:
    """Raise InputError for mistakes that show without the network."""
    if not options.model:
        raise InputError("Set `model` to a hub id, a folder, or the name that the server uses.")
    refused = {
        "adapter": options.adapter and not settings.adapters,
        "quantization": options.quantization and settings.quantizations == (),
        "dtype": options.dtype != "auto" and settings.hosted,
    }
    if name := next((name for name, given in refused.items() if given), None):
        reason = "is the server's choice" if settings.hosted else "has no effect"
        raise InputError(f"`{name}` {reason} on a backend of the kind '{settings.kind}'. Remove it.")
    if not (settings.hosted or Path(options.model, "config.json").is_file() or _HUB_ID.fullmatch(options.model)):
        raise InputError(f"The model {options.model} is neither a hub id nor a folder with a config.json.")
    if options.adapter and not (options.adapter / "adapter_config.json").is_file():
        raise InputError(f"The adapter {options.adapter} is not a folder with an adapter_config.json.")
    if settings.quantizations and options.quantization not in (None, *settings.quantizations):
        raise InputError(f"On a {settings.kind} backend, `quantization` is {' or '.join(settings.quantizations)}.")


def resolve_model(options: ModelOptions, settings: BackendSettings, home: Home | None) -> ModelRef:
    """The model as it is now. Only the first use of a hub model in a home needs the network."""
    check_model(options, settings)
    assert options.model
    name, revision, context = options.model, None, options.context_length or settings.default_context()
    adapter = f"adapter={_content(options.adapter, home)}" if options.adapter else None
    if settings.hosted:
        hosted = hosted_name(options, settings)
        epoch = current_epoch(home, hosted)
        parts = [hosted, f"epoch={epoch}" if epoch else None, adapter, options.quantization]
    else:
        if Path(name, "config.json").is_file():
            weights = f"local@{_content(Path(name), home)}"
        else:
            revision = _pinned(name, options.revision or "main", home)
            weights = f"{name}@{revision[:12]}"
        parts = [
            weights,
            adapter,
            settings.identity(),
            None if options.dtype == "auto" else options.dtype,
            options.quantization,
            "remote_code" if options.trust_remote_code else None,
        ]
    return ModelRef(
        name=name,
        identity=",".join(filter(None, [*parts, f"context={context}" if context else None])),
        revision=revision,
        adapter=options.adapter,
        dtype=options.dtype,
        quantization=options.quantization,
        trust_remote_code=options.trust_remote_code,
        context_length=context,
        price=options.price or settings.price,
    )


def hosted_name(options: ModelOptions, settings: BackendSettings) -> str:
    """A hosted model and its server, without the epoch."""
    return f"{options.model}@{settings.identity()}" + (f",revision={options.revision}" if options.revision else "")


def current_epoch(home: Home | None, hosted: str) -> int:
    """How many times the model behind this name has been seen to change."""
    entry = home.journal.get("epoch", hosted) if home else None
    return entry["epoch"] if entry else 0


def refresh_revisions(home: Home, name: str) -> list[str]:
    """Move the pins of this hub id, and describe each that moved."""
    pins = {k: p for k, p in home.journal.current("revision").items() if p["model"] == name}
    latest = {key: _ask_hub(pin["model"], pin["ref"]) for key, pin in pins.items()}
    home.journal.write(("revision", key, {**pin, "commit": latest[key]}) for key, pin in pins.items())
    return [
        f"{pin['model']} ({pin['ref']}) moved from revision {pin['commit'][:12]} to {latest[key][:12]}."
        for key, pin in pins.items()
        if latest[key] != pin["commit"]
    ]


def _content(folder: Path, home: Home | None) -> str:
    files = sorted({file for pattern in _MODEL_FILES for file in folder.glob(pattern) if file.is_file()})
    return (home.content_hash(files) if home else digest([sha256(file) for file in files]))[:12]


def _pinned(name: str, ref: str, home: Home | None) -> str:
    if _COMMIT.fullmatch(ref):
        return ref
    if home and (pin := home.journal.get("revision", f"{name}@{ref}")):
        return pin["commit"]
    try:
        commit = _ask_hub(name, ref)
    except HarmError:
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(name, "config.json", revision=ref)
        if not isinstance(cached, str):
            raise
        commit = Path(cached).parent.name
    if home:
        home.create().journal.put("revision", f"{name}@{ref}", {"model": name, "ref": ref, "commit": commit})
    return commit


def _ask_hub(name: str, ref: str) -> str:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        url = hf_hub_url(name, "config.json", revision=ref)
        commit = get_hf_file_metadata(url, timeout=_HUB_SECONDS).commit_hash
    # The hub client's errors share no base class, and its HTTP library changes between releases.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise HarmError(
            f"Cannot find {name} ({ref}) on the model hub: {cause} Check the name and the network; "
            "for a gated model, accept its terms and set HF_TOKEN."
        ) from error
    if not commit:
        raise HarmError(f"The model hub gave no commit for {name} ({ref}). Set `revision` to one.")
    return commit
