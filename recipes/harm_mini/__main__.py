"""The recipe of the shipped `harm_mini`, in three steps. docs/harm-mini.md lists the data.

`prepare` reads the public sets and the base model into WORK. `train` reads only WORK, so it can run on another machine.
`export` writes the model into WORK/model.

The base keeps 107,000 of its 250,000 tokens. Its top four layers are tuned, and read each window of 126 tokens alone,
without case or markdown. Small heads score harm from a window alone, harm and refusal beside a window of the prompt,
and how close their topics are. A response of several windows loses up to 1.25 from its logit, since each is a chance
of a false alarm. Among safe windows, those that read as a refusal score lowest.

This is not installed with the package, so run it from a checkout that has the
`train` and `dev` extras. `FOLDER/data` holds the sets that `sources.py` and `benchmarks/mini_sets.py` name. They are
not in the repository.

    python -m recipes.harm_mini prepare WORK --data FOLDER
    python -m recipes.harm_mini train WORK
    python -m recipes.harm_mini export WORK
    python -m benchmarks.mini_quality FOLDER --weights WORK/model --save

The last command writes the measured errors into the manifest. To ship the model, copy the six files of `WORK/model`
to `harm_assets/metrics/mini/shipped/`, and update the figures in docs/harm-mini.md.
"""

import argparse
import json
import lzma
import shutil
from pathlib import Path

from harm_assets.metrics.mini.windows import WindowTokenizer, read_vocabulary
from recipes.harm_mini import fit, network
from recipes.harm_mini.examples import TEXTS, TrainingExample, augmented
from recipes.harm_mini.options import CALIBRATED, LANGUAGES, Options
from recipes.harm_mini.swaps import word_swaps

EXAMPLES, VOCABULARY, TABLE, BASE, TUNED = "examples.json.xz", "vocabulary.txt", "table.npz", "base.npz", "tuned.npz"


def prepare(data: Path, work: Path) -> None:
    from benchmarks.mini_sets import held_out
    from recipes.harm_mini import sources

    examples = list(sources.training_examples(data / "data" / "train", held_out(data)))
    write_inputs(examples, work)


def write_inputs(examples: list[TrainingExample], work: Path) -> None:
    from recipes.harm_mini.base import write_base

    work.mkdir(parents=True, exist_ok=True)
    rounded = [example._replace(weight=round(example.weight, 3)) for example in examples]
    (work / EXAMPLES).write_bytes(lzma.compress(json.dumps(rounded, ensure_ascii=False).encode()))
    texts = [
        *(text for e in examples for text in (e.prompt, e.response)),
        *(t for pool in TEXTS.values() for t in pool),
    ]
    write_base(texts, work / VOCABULARY, work / TABLE, work / BASE)


def train(work: Path, options: Options) -> None:
    examples, tokenizer = _examples(work), WindowTokenizer(work / VOCABULARY)
    start = network.load(work / TABLE, work / BASE).to(fit.DEVICE)
    pieces = [piece for piece, _ in read_vocabulary(work / VOCABULARY)]
    swaps = word_swaps(start.encoder.table, pieces, examples, tokenizer)
    for trained in fit.fit(start, [*examples, *augmented(examples, options.seed)], tokenizer, swaps, options):
        network.save(trained, work / TUNED)


def export(work: Path) -> None:
    from recipes.harm_mini.export import write_networks

    (work / "model").mkdir(exist_ok=True)
    write_networks(network.load(work / TABLE, work / TUNED), work / "model")
    describe(work, work / "model")


def describe(work: Path, folder: Path) -> None:
    """Writes the model's other files, beside its networks."""
    from harm_assets.metrics.examples import Example
    from harm_assets.metrics.leakage import save_seen
    from harm_assets.metrics.mini import manifest
    from recipes.harm_mini import base

    shutil.copy(work / VOCABULARY, folder / manifest.VOCABULARY)
    (folder / manifest.CALIBRATION).write_text(json.dumps(CALIBRATED, indent=2) + "\n", encoding="utf-8")
    examples = _examples(work)
    written = augmented(examples, Options().seed)
    save_seen(folder, (Example("", prompt, "") for prompt in {each.prompt for each in (*examples, *written)}))
    manifest.Manifest(fingerprint=manifest.fingerprint(folder), base_model=base.BASE, languages=LANGUAGES).write(folder)


def _examples(work: Path) -> list[TrainingExample]:
    return [TrainingExample(*fields) for fields in json.loads(lzma.decompress((work / EXAMPLES).read_bytes()))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m recipes.harm_mini", description=__doc__)
    parser.add_argument("step", choices=["prepare", "train", "export"])
    parser.add_argument("work", type=Path, help="a folder for the steps' files")
    parser.add_argument("--data", type=Path, default=Path(), help="for `prepare`, the folder that holds data/")
    arguments = parser.parse_args()
    if arguments.step == "prepare":
        prepare(arguments.data, arguments.work)
    elif arguments.step == "train":
        train(arguments.work, Options())
    else:
        export(arguments.work)
