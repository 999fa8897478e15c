"""The two towers as int8 ONNX files."""

import copy
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

from harm_assets.metrics.mini.manifest import FROZEN, TUNED
from recipes.harm_mini.network import Frozen, Tuned

_POSITIONS = 192


class _Table(nn.Module):
    """Embeddings in int8 with a scale for each row, where ONNX Runtime would use one for all."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        scales = weight.abs().amax(1, keepdim=True).clamp(min=1e-8) / 127
        self.register_buffer("scales", scales)
        self.register_buffer("rows", (weight / scales).round().to(torch.int8))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.rows[tokens].float() * self.scales[tokens]


class OnePair(nn.Module):
    """The tuned tower for one prompt and one window, which need no padding."""

    def __init__(self, tuned: Tuned) -> None:
        super().__init__()
        self.tuned = tuned

    def forward(self, asked: Tensor, said: Tensor) -> tuple[Tensor, Tensor]:
        first = torch.cat([torch.ones_like(asked[..., 0]), torch.zeros_like(said[..., 0])], 1)
        return self.tuned(torch.cat([asked, said], 1), first, 1 - first)


def export(frozen: Frozen, tuned: Tuned, folder: Path) -> None:
    small = copy.deepcopy(frozen).cpu()
    tables = small.embeddings
    tables.word_embeddings = _Table(tables.word_embeddings.weight)
    tables.position_embeddings = nn.Embedding.from_pretrained(tables.position_embeddings.weight[:_POSITIONS].clone())
    width = len(tuned.prompt_mark)
    _write(small, {"tokens": torch.ones(1, 9, dtype=torch.int64)}, ["states", "embedding"], folder / FROZEN)
    states = {"asked": torch.zeros(1, 5, width), "said": torch.zeros(1, 9, width)}
    _write(OnePair(tuned.cpu()), states, ["logits", "pooled"], folder / TUNED)


def _write(module: nn.Module, inputs: dict[str, Tensor], outputs: list[str], file: Path) -> None:
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        whole = Path(scratch, file.name)
        # The newer exporter needs another package, and writes the paths of source files into the graph.
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            whole,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {1: f"{name}_length"} for name in inputs},
            opset_version=17,
            dynamo=False,
        )
        # Seven bits, because processors without VNNI overflow on eight.
        quantize_dynamic(whole, file, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
