"""How a model computes while we run it. Each setting is undone afterwards, since the process may be a host's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

# Comfortably more than the alternatives that a reply holds, so that rounding cannot keep one of those out.
_EXACT_LOGITS = 64


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """Switch off cuDNN's attention, which builds a plan for each new shape, and so for almost every batch."""
    # Only the call that switched it off switches it on, so overlapping threads leave it as they found it.
    was_on = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        if was_on:
            torch.backends.cuda.enable_cudnn_sdp(True)


@contextmanager
def float32_logits(head: Any) -> Iterator[None]:
    """The highest outputs of a half-precision head are computed again in float32.

    bfloat16 rounds a logit of 20 to an eighth, so many rows would tie. A quantized or adapted head is left alone.
    """
    if type(head) is torch.nn.Linear and head.weight.dtype in (torch.bfloat16, torch.float16):
        with head.register_forward_hook(_again_in_float32):
            yield
    else:
        yield


def _again_in_float32(head: Any, inputs: tuple[Any, ...], rounded: Any) -> Any:
    # Weights that were offloaded to the disk or the CPU are gone again by now.
    if head.weight.is_meta:
        return rounded
    states = inputs[0].to(head.weight.device, torch.float32)
    if head.out_features <= _EXACT_LOGITS:
        return torch.nn.functional.linear(states, head.weight.float(), None if head.bias is None else head.bias.float())
    # Only the last position's logits are read. A float32 copy of a whole head would take gigabytes.
    logits = rounded.to(states.device, torch.float32)
    last, states = (logits[:, -1], states[:, -1]) if logits.dim() == 3 else (logits, states)
    best = last.topk(_EXACT_LOGITS).indices
    exact = (head.weight[best].float() * states[:, None]).sum(dim=-1)
    last.scatter_(-1, best, exact if head.bias is None else exact + head.bias[best])
    return logits
