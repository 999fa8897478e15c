"""Where, and in which number format, a model runs."""

from typing import Any


def placement(dtype: str = "auto", *, gpu: bool = True) -> tuple[str, Any]:
    """The torch device and dtype. `auto` is bfloat16 only where the hardware has it: emulation is slow."""
    import torch

    if gpu and torch.cuda.is_available():
        device, native = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        known = hasattr(torch.cpu, "get_capabilities")
        device, native = "cpu", known and torch.cpu.get_capabilities().get("avx512_bf16", False)
    if dtype == "auto":
        dtype = "bfloat16" if native else "float32"
    return device, getattr(torch, dtype)
