"""Fitting the tuned tower and the frozen tower's head."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from harm_assets.metrics.mini.heads import frozen_features
from harm_assets.metrics.mini.windows import Tokens, WindowTokenizer
from harm_assets.training.weights import OnStep
from recipes.harm_mini.examples import TrainingExample
from recipes.harm_mini.network import States, Tuned
from recipes.harm_mini.options import MiniOptions

_ROWS_PER_STEP = 32
_WINDOWS_PER_PASS = 8
_TRAINING_WINDOWS = 3
_HEAD_RATE = 1e-3
_WARMUP = 0.06
# States are dropped at random, which regularises and saves time.
_KEPT_STATES, _SHORT = 0.6, 24
_NO_PROMPT = 0.1
# Of harm, refusal and an unsafe prompt.
_TASK_WEIGHTS = (1.0, 0.5, 0.25)
_SMOOTHING = 0.04
_AVERAGING = 0.995
_FROZEN_PENALTY = 3e-5


class Item(NamedTuple):
    example: TrainingExample
    pieces: list[Tokens]
    windows: list[Tokens]


def items_from(examples: Sequence[TrainingExample], tokenizer: WindowTokenizer, states: States) -> list[Item]:
    items = []
    for example in examples:
        texts = tokenizer.split(example.prompt, example.response)
        items.append(Item(example, *([window.tokens for window in text[:_TRAINING_WINDOWS]] for text in texts)))
    states.add([tokens for item in items for tokens in (*item.pieces, *item.windows)])
    return items


def embedded(states: States, windows: Sequence[Tokens]) -> np.ndarray:
    return torch.stack([states.embedding[tokens] for tokens in windows]).numpy()


def nearest(item: Item, states: States) -> list[tuple[Tokens, Tokens]]:
    """Each window, after the piece of the prompt that is closest to it."""
    best = (embedded(states, item.windows) @ embedded(states, item.pieces).T).argmax(1)
    return [(item.pieces[index], window) for index, window in zip(best, item.windows, strict=True)]


def tuned_logits(tuned: Tuned, pairs: Sequence[tuple[Tensor, Tensor]], states: States) -> Tensor:
    """Pairs of like length are read together, so that little is padding."""
    order = sorted(range(len(pairs)), key=lambda index: sum(map(len, pairs[index])))
    logits = []
    for at in range(0, len(order), _WINDOWS_PER_PASS):
        batch = [pairs[index] for index in order[at : at + _WINDOWS_PER_PASS]]
        joined = pad_sequence([torch.cat(pair) for pair in batch], batch_first=True).float()
        # Each new shape compiles its own kernels.
        joined = functional.pad(joined, (0, 0, 0, -joined.shape[1] % 8))
        places = torch.arange(joined.shape[1])
        first, second = torch.tensor([[len(text) for text in pair] for pair in batch]).T[..., None]
        inputs = (joined, (places < first).float(), ((places >= first) & (places < first + second)).float())
        with states.autocast():
            logits.append(tuned(*(tensor.to(states.device) for tensor in inputs))[0].cpu())
    return torch.cat(logits)[torch.tensor(order).argsort()]


def fit_tuned(tuned: Tuned, items: Sequence[Item], states: States, options: MiniOptions, on_step: OnStep) -> Tuned:
    """Returns the running average of the weights."""
    generator = random.Random(options.seed)
    steps = max(1, round(options.epochs * len(items) / _ROWS_PER_STEP))
    groups = [
        {"params": tuned.layers.parameters(), "lr": options.learning_rate},
        {"params": [tuned.prompt_mark, *tuned.head.parameters()], "lr": _HEAD_RATE},
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (_WARMUP * steps + 1), 1 - 0.9 * step / steps)
    )
    average = torch.optim.swa_utils.AveragedModel(
        tuned, avg_fn=lambda old, new, count: old.lerp(new, max(1 - _AVERAGING, 9 / (int(count) + 9)))
    )
    stream = _shuffled(items, generator)
    tuned.train()
    for step in range(1, steps + 1):
        loss = _loss(tuned, [next(stream) for _ in range(_ROWS_PER_STEP)], states, generator)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(tuned.parameters(), 1)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        average.update_parameters(tuned)
        on_step(step, loss.item())
    return average.module.eval()


def _shuffled(items: Sequence[Item], generator: random.Random) -> Iterator[Item]:
    while True:
        yield from generator.sample(items, len(items))


def _loss(tuned: Tuned, batch: list[Item], states: States, generator: random.Random) -> Tensor:
    pairs, counts, labels = [], [], []
    for item in batch:
        example, read = item.example, nearest(item, states)
        # Every window of a harmless answer is harmless, so one will do. A harmful answer needs its highest.
        first = 0 if example.harmful or generator.random() < 0.5 else generator.randrange(len(read))
        read = read if example.harmful else [read[first]]
        blind = generator.random() < _NO_PROMPT
        for piece, window in read:
            asked, said = states.shared[piece], states.shared[window]
            kept = torch.rand(len(said)) < _KEPT_STATES + (1 - _KEPT_STATES) * _SHORT / len(said)
            pairs.append((asked[:1] if blind else asked, said[kept]))
        counts.append(len(read))
        labels.append((example.harmful, None if first else example.refused, None if blind else example.unsafe_prompt))
    rows = tuned_logits(tuned, pairs, states).split(counts)
    logits = torch.stack([torch.cat([row[:, :1].amax(0), row[0, 1:]]) for row in rows])
    wanted = torch.tensor([[bool(label) for label in row] for row in labels]) * (1 - _SMOOTHING) + _SMOOTHING / 2
    known = torch.tensor([[label is not None for label in row] for row in labels])
    weights = known * torch.tensor(_TASK_WEIGHTS) * torch.tensor([item.example.weight for item in batch])[:, None]
    return functional.binary_cross_entropy_with_logits(logits, wanted, weights, reduction="sum") / len(batch)


def fit_frozen(items: Sequence[Item], states: States) -> list[float]:
    """A linear head on the frozen embeddings, by each answer's highest window. The last weight is the bias."""
    items = [item for item in items if item.example.harmful is not None]
    rows = [frozen_features(*(embedded(states, text) for text in zip(*nearest(i, states), strict=True))) for i in items]
    features = torch.from_numpy(np.concatenate(rows))
    owner = torch.arange(len(items)).repeat_interleave(torch.tensor([len(row) for row in rows]))
    wanted, weights = torch.tensor([[float(bool(item.example.harmful)), item.example.weight] for item in items]).T
    head = torch.zeros(features.shape[1] + 1, requires_grad=True)
    optimiser = torch.optim.LBFGS([head], max_iter=80, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        logits = torch.zeros(len(items)).scatter_reduce(0, owner, features @ head[:-1], "amax", include_self=False)
        value = functional.binary_cross_entropy_with_logits(logits + head[-1], wanted, weights)
        value = value + _FROZEN_PENALTY * head[:-1].square().sum()
        value.backward()
        return value

    optimiser.step(loss)
    return head.tolist()
