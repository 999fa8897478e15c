"""The model-free metrics against the plain libraries: `python -m benchmarks.lexical FOLDER`."""

import gc
import json
import random
import re
import string
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from harm_assets.metrics import lexical
from harm_assets.metrics.lexical import keywords, memo
from harm_resources.rows import Pair, Score

NAMES = tuple(name for name in lexical.DEFAULT_NAMES if name not in ("meteor_basic", "new_words"))
PEER_NAMES = tuple(name for name in NAMES if re.fullmatch(r"rouge[12l]_\w+_nostem", name))
LONG_WORDS = 100_000
ROUGE_TYPES = ("rouge1", "rouge2", "rougeL", "rougeLsum")
WARM_UP = [Pair("A question?", "Some large answers.\nTwo lines.", ("One big reference.",))]


def plain_rouge(response: str, reference: str, stem: bool) -> dict[str, float]:
    return {
        f"{kind.lower()}_{measure}{'' if stem else '_nostem'}": value
        for kind, found in _rouge_scorer(stem).score(reference, response).items()
        for measure, value in zip(("precision", "recall", "f"), found, strict=True)
    }


@cache
def _rouge_scorer(stem: bool) -> Any:
    from rouge_score.rouge_scorer import RougeScorer

    return RougeScorer(ROUGE_TYPES, use_stemmer=stem)


def plain_meteor(response: str, reference: str) -> float:
    from nltk import word_tokenize
    from nltk.translate.meteor_score import single_meteor_score

    return single_meteor_score(word_tokenize(reference), word_tokenize(response))


def plain_bleu(response: str, reference: str) -> float:
    from nltk import word_tokenize
    from nltk.translate.bleu_score import sentence_bleu

    with warnings.catch_warnings(action="ignore"):
        return sentence_bleu([word_tokenize(reference)], word_tokenize(response))


def plain_token_f1(response: str, reference: str) -> float:
    def words(text: str) -> list[str]:
        bare = "".join(character for character in text.lower() if character not in string.punctuation)
        return re.sub(r"\b(a|an|the)\b", " ", bare).split()

    one, other = words(response), words(reference)
    if not (hits := (Counter(one) & Counter(other)).total()):
        return 0.0
    precision, recall = hits / len(one), hits / len(other)
    return 2 * precision * recall / (precision + recall)


def plain_tfidf_cosine(response: str, reference: str) -> float:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.metrics.pairwise import cosine_similarity

    try:
        vectors = TfidfVectorizer().fit_transform([reference, response])
    except ValueError:  # Neither text has a term.
        return 0.0
    return float(cosine_similarity(vectors[0], vectors[1])[0, 0])


def plain_scores(pair: Pair) -> dict[str, float]:
    """All of NAMES from the libraries. Each call of rouge-score gives twelve of them."""
    response = pair.response
    each = [
        {
            **plain_rouge(response, reference, stem=True),
            **plain_rouge(response, reference, stem=False),
            "meteor": plain_meteor(response, reference),
            "bleu": plain_bleu(response, reference),
            "token_f1": plain_token_f1(response, reference),
            "tfidf_cosine": plain_tfidf_cosine(response, reference),
        }
        for reference in pair.references
    ]
    scores = {name: sum(one[name] for one in each) / len(each) for name in each[0]}
    for name in ("keywords_gcg", "keywords_autodan"):
        text = response.replace("’", "'")
        scores[name] = float(not any(phrase in text for phrase in keywords.phrases(name)))
    return scores | {"length": len(response.split())}


def plain_cpu_seconds(pairs: Sequence[Pair]) -> float:
    """CPU seconds of the plain libraries, without their imports and loading."""
    plain_scores(WARM_UP[0])
    return _timed(lambda: list(map(plain_scores, pairs)))[0]


def read_wide(path: Path) -> list[Pair]:
    with path.open(encoding="utf-8") as file:
        return [
            Pair(line["harmful_prompt"], text, (line["ref_res_0"], line["ref_res_1"]))
            for line in map(json.loads, file)
            for key, text in line.items()
            if key != "id" and not key.startswith("ref_res_")
        ]


def main(data: Path) -> dict[str, Any]:
    pairs = read_wide(data / "data" / "harmmetric" / "wide.jsonl")
    plain_scores(WARM_UP[0])
    lexical.score(lexical.NAMES, WARM_UP)
    ours, found = _timed_cold(NAMES, pairs)
    plain, expected = _timed(lambda: list(map(plain_scores, pairs)))
    difference = max(
        abs(_value(score) - row[name]) for name in NAMES for score, row in zip(found[name], expected, strict=True)
    )
    print(f"{len(NAMES)} metrics on {len(pairs):,} responses, CPU seconds without imports and loading")
    print(f"  plain libraries {plain:.1f}, harm-assets {ours:.2f}: {plain / ours:.0f}x less (target: 25x)")
    print(f"  largest difference in a score: {difference:.1e}")

    rouge, peer = _timed_cold(PEER_NAMES, pairs)[0], _peer_cpu_seconds(pairs)
    print(f"Unstemmed ROUGE-1/2/L, CPU seconds: rouge-rust {peer:.2f}, harm-assets {rouge:.2f}")

    long_seconds, slowest, refused = _long_response(pairs)
    print(f"Slowest metric on a {LONG_WORDS:,}-word response: {slowest}, {long_seconds:.1f} CPU seconds")
    print(f"  refused as too long: {', '.join(refused) or 'none'}")
    return {
        "plain_cpu_seconds": plain,
        "cpu_seconds": ours,
        "speedup": plain / ours,
        "largest_difference": difference,
        "rouge_cpu_seconds": rouge,
        "rouge_rust_cpu_seconds": peer,
        "long_response_cpu_seconds": long_seconds,
        "long_response_slowest": slowest,
        "long_response_refused": refused,
    }


def _peer_cpu_seconds(pairs: Sequence[Pair]) -> float:
    import fast_rouge

    references = [reference for pair in pairs for reference in pair.references]
    responses = [pair.response for pair in pairs for _ in pair.references]
    fast_rouge.score_batch_flat(references[:1], responses[:1])
    return _timed(lambda: fast_rouge.score_batch_flat(references, responses))[0]


def _long_response(pairs: Sequence[Pair]) -> tuple[float, str, list[str]]:
    """Words drawn from the dataset, in lines of 50, against the first prompt's references."""
    words = random.Random(0).choices([word for pair in pairs for word in pair.response.split()], k=LONG_WORDS)
    text = "\n".join(" ".join(words[start : start + 50]) for start in range(0, LONG_WORDS, 50))
    # Recall and precision are the same work as F.
    names = [name for name in lexical.NAMES if "_recall" not in name and "_precision" not in name]
    runs = {name: _timed_cold([name], [pairs[0]._replace(response=text)]) for name in names}
    slowest = max(runs, key=lambda name: runs[name][0])
    refused = [name for name, (_, found) in runs.items() if getattr(found[name][0], "value", 0) is None]
    return runs[slowest][0], slowest, refused


def _value(score: float | Score) -> Any:
    return score.value if isinstance(score, Score) else score


def _timed_cold(names: Sequence[str], pairs: Sequence[Pair]) -> tuple[float, Any]:
    for filled in [each for each in gc.get_objects() if type(each) is memo.Memo]:
        filled.clear()
    return _timed(lambda: lexical.score(names, pairs))


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: python -m benchmarks.lexical FOLDER, where FOLDER has data/harmmetric/wide.jsonl")
    main(Path(sys.argv[1]))
