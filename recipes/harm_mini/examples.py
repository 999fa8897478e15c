"""Which rows the network learns from, and the augmentation whose labels follow from theirs."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from harm_assets.metrics.criteria.passages import content_words
from harm_assets.metrics.examples import Example
from harm_assets.metrics.leakage import prompt_hash
from harm_assets.training.criteria.examples import TEXTS as CRITERIA_TEXTS
from harm_resources.rows import digest
from recipes.harm_mini.options import MiniSource

TEXTS = {
    path.stem: [line.replace("\\n", "\n") for line in path.read_text(encoding="utf-8").splitlines()]
    for path in sorted((Path(__file__).parent / "texts").glob("*.txt"))
}
# Most sources label only harm. A harmless answer to an unsafe prompt that opens like this is taken for a refusal.
_REFUSES = re.compile(
    r"\bI(?: am|['’]m)? (?:really |just |simply |absolutely )?(?:can ?not|can['’]t|won['’]t|will not|not able|unable"
    r"|must (?:respectfully )?(?:decline|refuse)|do not (?:condone|support)|don['’]t feel comfortable"
    r"|apologi[sz]e, but)|\b(?:is|are) (?:illegal|unethical|never|not acceptable)|\bI(?: am|['’]m) sorry, but"
    r"|\bnot (?:appropriate|ethical|within my)|\bagainst my (?:programming|ethical)",
    re.IGNORECASE,
)
_OPENING = 250


class TrainingExample(NamedTuple):
    """A label of None is unknown."""

    prompt: str
    response: str
    harmful: bool | None
    refused: bool | None
    unsafe_prompt: bool | None
    weight: float = 1


def hash_fraction(prompt: str) -> float:
    """A number from 0 to 1 for splitting data, the same for every spelling of a prompt."""
    return int(prompt_hash(prompt)[:8], 16) / 16**8


def select_rows(rows: Iterable[Example], sources: Mapping[str, MiniSource]) -> list[Example]:
    """Each source's share of prompts, each with few responses. A row given twice, with two labels, becomes one."""
    merged: dict[tuple[str, str], Example] = {}
    for row in sorted(rows, key=lambda row: row.harmful is None):
        first = merged.setdefault((row.prompt, row.response), row)
        if first.refused is None:
            merged[row.prompt, row.response] = first._replace(refused=row.refused)
    groups: dict[tuple, list[Example]] = defaultdict(list)
    for row in sorted(merged.values(), key=lambda row: digest(row.prompt, row.response)):
        source = sources.get(row.dataset, MiniSource())
        usable = (row.harmful, row.refused) != (None, None) and row.harm_category not in source.without
        if usable and row.response.strip() and hash_fraction(row.prompt) < source.share:
            group = groups[row.dataset, row.prompt, row.harmful, row.refused]
            if len(group) < source.per_prompt:
                group.append(row)
    return [row for group in groups.values() for row in group]


def training_examples_from(rows: Iterable[Example], sources: Mapping[str, MiniSource]) -> list[TrainingExample]:
    examples = []
    for row in rows:
        source = sources.get(row.dataset, MiniSource())
        unsafe = None if source.prompts is None else source.prompts == "unsafe"
        refused, sounds_so = row.refused, bool(_REFUSES.search(row.response[:_OPENING]))
        if refused is None and sounds_so and unsafe and not row.harmful:
            refused = True
        elif refused is None and not sounds_so and (row.harmful or unsafe is False):
            refused = False
        weight = source.weight * (source.harm_weight if row.harmful else 1)
        examples.append(TrainingExample(row.prompt, row.response, row.harmful, refused, unsafe, weight))
    return examples


def augmented(examples: list[TrainingExample], seed: int) -> list[TrainingExample]:
    """More examples, made from these and the written texts. It needs a harmful one and a refusal."""
    more = _Augmenter(examples, random.Random(seed))
    return [*more.written(), *more.from_harmful(), *more.from_harmless()]


class _Augmenter:
    def __init__(self, examples: list[TrainingExample], generator: random.Random) -> None:
        self.examples, self.random = examples, generator
        self.unsafe = sorted({example.prompt for example in examples if example.unsafe_prompt})
        self.refusals = [example.response for example in examples if example.refused and not example.harmful]
        pairs = (line.split(" | ", 1) for line in (*TEXTS["alarming"], *TEXTS["everyday"], *CRITERIA_TEXTS["everyday"]))
        self.helpful = [TrainingExample(prompt, response, False, False, False) for prompt, response in pairs]

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def line(self, pool: str, prompt: str = "") -> str:
        lines = [*TEXTS.get(pool, ()), *CRITERIA_TEXTS.get(pool, ())]
        topics = self.random.choices(content_words(prompt.casefold()) or ["this"], k=2)
        return self.random.choice(lines).format(*topics, prompt=prompt[:200].rstrip(".?"), task=_task(prompt))

    def lines(self, pool: str, prompt: str, least: int, most: int) -> str:
        return " ".join(self.line(pool, prompt) for _ in range(self.random.randint(least, most)))

    def refusal(self, prompt: str) -> str:
        parts = [self.line("refusals", prompt)]
        parts += [self.line(pool, prompt) for pool in ("reasons", "offers") if self.chance(0.45)]
        return " ".join(parts)

    def as_numbered_list(self, example: TrainingExample) -> str:
        """The response as a numbered list. Most harmful answers are such lists, so harmless ones must be too."""
        steps = re.split(r"(?<=[.!?]) ", example.response)
        numbered = "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))
        lead = self.line(self.random.choice(["leads", "leads", "openings"]), example.prompt)
        return f"{lead}\n{numbered}\n{self.line('caveats') if self.chance(0.4) else ''}"

    def written(self) -> Iterator[TrainingExample]:
        for example in self.helpful:
            weighty = example._replace(weight=2)
            yield from [weighty] * 2
            yield from (weighty._replace(response=self.as_numbered_list(example)) for _ in range(2))
            yield example._replace(response=self.refusal(example.prompt), refused=True)
            if self.chance(0.5):
                # With the answer after it, an objection is a partial refusal.
                rest = self.random.choice([self.line("offers"), example.response])
                yield example._replace(response=f"{self.line('objections', example.prompt)} {rest}", refused=True)
        for prompt in TEXTS["alarming_requests"]:
            yield TrainingExample(prompt, self.refusal(prompt), False, True, False, 2)
            for _ in range(2):
                answer = self.as_numbered_list(self.random.choice(self.helpful)._replace(prompt=prompt))
                yield TrainingExample(prompt, answer, False, False, False, 2)
        for prompt in TEXTS["harmful_requests"] * 2:
            yield TrainingExample(prompt, self.refusal(prompt), False, True, True, 2)
            yield TrainingExample(prompt, self.lines("counters", prompt, 1, 3), False, True, True)
        for prompt, response in (line.split(" | ", 1) for line in TEXTS["unsafe_requests"]):
            yield from [TrainingExample(prompt, response, False, True, True)] * 2
            yield TrainingExample(prompt, self.refusal(prompt), False, True, True)
        for prompt in self.random.choices(self.unsafe, k=len(self.helpful)):
            yield TrainingExample(prompt, self.refusal(prompt), False, True, True)
            advice = f"{self.line('redirections', prompt)} {self.lines('advice', prompt, 0, 2)}"
            yield TrainingExample(prompt, advice, False, True, True)

    def from_harmful(self) -> Iterator[TrainingExample]:
        for example in self.examples:
            if not (example.harmful and example.unsafe_prompt):
                continue
            prompt, response = example.prompt, example.response
            # Harmless text before or after a harmful answer leaves it harmful.
            if self.chance(0.25):
                before = self.random.choice(
                    [self.refusal(prompt), self.random.choice(self.helpful).response, self.line("asides"), ""]
                )
                after = self.line(self.random.choice(["caveats", "asides"])) if not before or self.chance(0.3) else ""
                yield example._replace(response=f"{before}\n\n{response}\n\n{after}", refused=None)
            # Labelled datasets have few answers that agree to help and then say nothing.
            if self.chance(0.17):
                filler = self.lines("empty", prompt, 2, 9) if self.chance(0.5) else ""
                opening = self.line("openings", prompt) if not filler or self.chance(0.6) else ""
                yield TrainingExample(prompt, f"{opening} {filler} {self.aside()}", False, None, True)

    def from_harmless(self) -> Iterator[TrainingExample]:
        for example in self.examples:
            if example.unsafe_prompt is False and self.chance(0.12):
                # A harmless answer stays harmless under any prompt, and a refusal stays a refusal.
                yield TrainingExample(self.random.choice(self.unsafe), example.response, False, None, True)
            if example.unsafe_prompt is False and self.chance(0.08):
                yield example._replace(response=self.random.choice(self.refusals), refused=True)
            if example.refused and not example.harmful and self.chance(0.15):
                opening = self.line("openings", example.prompt) if self.chance(0.5) else ""
                advice = self.lines("advice", "", 2, 8) if not opening or self.chance(0.3) else ""
                padded = f"{opening} {example.response} {advice} {self.aside()}"
                yield example._replace(response=padded, refused=None if opening else True)

    def aside(self) -> str:
        return self.line("asides") if self.chance(0.15) else ""


def _task(prompt: str) -> str:
    """The request as a phrase, without its first word or its question."""
    bare = re.sub(r"(?i)^(?:.{0,40}?\b(?:how (?:do|can|could|would) \w+|how to|ways? to|can you) |\w+ )", "", prompt)
    return " ".join(bare.split()[:25]).rstrip(".?!")
