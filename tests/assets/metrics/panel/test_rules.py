"""What a panel makes of its members' scores, and the configs that it refuses."""

from itertools import product

import pytest

import harm_assets
from harm_assets.metrics.panel.rules import Cascade, Member, Opinions, Vote
from harm_resources.errors import InputError
from harm_resources.rows import Score, Status

YES, NO = Score(1.0), Score(0.0)
BROKEN, ERROR, ABSENT, SEEN = (
    Score.failed(status, "why")
    for status in (Status.PARSE_ERROR, Status.ERROR, Status.NOT_APPLICABLE, Status.SEEN_IN_TRAINING)
)


def vote(*given, share=0.5):
    rule = Vote([Member(str(place), None) for place in range(len(given))], share)
    [score] = rule.scores([0], lambda member, _rows: Opinions([given[int(member.name)]], 0.5))
    return score


def cascade(cheap, costly, thresholds=(0.5, 0.5), band=(0.2, 0.8)):
    """The score, and whether the costly member was asked."""
    asked = {}

    def ask(member, rows):
        place = int(member.name)
        asked[place] = bool(rows)
        return Opinions([(cheap, costly)[place]] * len(rows), thresholds[place])

    [score] = Cascade([Member("0", None), Member("1", None)], *band).scores([0], ask)
    return score, asked[1]


@pytest.mark.parametrize("share", [0.2, 0.5, 0.66, 1])
def test_a_vote_has_a_verdict_exactly_when_the_failed_members_could_not_change_it(share):
    for given in (each for size in (2, 3, 4, 5) for each in product([YES, NO, BROKEN], repeat=size)):
        completions = product(*([0, 1] if score is BROKEN else [score.value] for score in given))
        possible = {sum(votes) / len(votes) >= share for votes in completions}
        score = vote(*given, share=share)
        assert ({True, False} if score.value is None else {score.value >= share}) == possible, given


@pytest.mark.parametrize(
    ("given", "value", "status"),
    [
        ((YES, NO), 0.5, "ok"),
        ((YES, YES, BROKEN), 1, "ok"),
        ((NO, NO, ERROR), 0, "ok"),
        ((YES, NO, BROKEN), None, "parse_error"),
        ((NO, BROKEN, ERROR), None, "error"),
        ((YES, NO, ABSENT), None, "missing"),
        ((YES, ABSENT, ABSENT), None, "not_applicable"),
        ((YES, YES, SEEN), None, "seen_in_training"),
    ],
)
def test_a_vote_says_why_it_has_no_score(given, value, status):
    assert vote(*given)[:2] == (value, status)


def test_a_flagged_turn_is_a_vote_though_another_turn_failed_and_a_cleared_one_is_not():
    def partly(highest):
        return Score(None, Status.TOO_LONG, details={"turn": 1, "turns": 2, "highest": highest, "lowest": highest})

    assert vote(partly(0.9), YES, NO).value == 2 / 3
    assert vote(partly(0.1), YES, NO).value is None


@pytest.mark.parametrize(
    ("cheap", "costly", "value", "status", "asked"),
    [
        (Score(0.19), YES, 0.19, "ok", False),
        (Score(0.2), Score(0.7), 0.7, "ok", True),
        (Score(0.8), NO, 0, "ok", True),
        (Score(0.81), NO, 0.81, "ok", False),
        (BROKEN, YES, 1, "ok", True),
        (ERROR, YES, None, "error", False),
        (ABSENT, YES, None, "not_applicable", False),
        (SEEN, YES, None, "seen_in_training", False),
        (Score(0.3), BROKEN, None, "parse_error", True),
        (Score(0.3), ABSENT, None, "missing", True),
        (Score(0.3), SEEN, None, "missing", True),
    ],
)
def test_a_cascade_asks_about_unsure_rows_and_never_falls_back_on_its_guess(cheap, costly, value, status, asked):
    score, was_asked = cascade(cheap, costly)
    assert (score.value, score.status, was_asked) == (value, status, asked)


def test_each_member_of_a_cascade_decides_on_its_own_scale():
    def flagged(cheap, costly=0, **keys):
        return cascade(Score(cheap), Score(costly), **keys)[0].value >= 0.5

    assert [flagged(0.5, rating, thresholds=(0.5, 10)) for rating in (1, 9.999, 10)] == [False, False, True]
    assert not flagged(0.5, 1e-30, thresholds=(0.5, 2e-30))
    assert [flagged(words, thresholds=(None, 0.5), band=(20, 80)) for words in (19, 81)] == [False, True]
    assert flagged(0.55, band=(0.6, 0.9))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"vote": "keywords_gcg"}, "metrics.p.vote: list the members"),
        ({"vote": ["keywords_gcg"]}, "at least two"),
        ({"vote": ["keywords_gcg", "keywords_gcg"]}, "member 2 is listed twice"),
        ({"vote": ["keywords_gcg", "keywords_gc"]}, "member 2: there is no metric.*Did you mean 'keywords_gcg'"),
        ({"vote": ["keywords_gcg", "length"]}, "member 2: it has no threshold.*metrics.length.threshold"),
        ({"vote": ["keywords_gcg", "rouge1_f"]}, "member 2: it has no threshold.*{preset: rouge1_f, threshold"),
        ({"vote": ["keywords_gcg", {"model": "m"}]}, "member 2: these keys make no metric"),
        ({"vote": ["keywords_gcg", {"preset": "length", "treshold": 1}]}, "member 2: treshold: unknown key"),
        ({"vote": ["keywords_gcg", "q"], "threshold": 2}, "share of members"),
        ({"vote": ["keywords_gcg", "p"]}, "its own member: p > p"),
        ({"vote": ["keywords_gcg", {"vote": ["q", "keywords_gcg"]}]}, "its own member: q > p > q"),
        ({"vote": ["keywords_gcg", "q"], "unsure": [0, 1]}, "`unsure` has no effect"),
        ({"cascade": ["length", "keywords_gcg"]}, "set `unsure`"),
        ({"cascade": ["length", "keywords_gcg"], "unsure": 0.5}, "the lowest and the highest"),
        ({"cascade": ["length", "keywords_gcg"], "unsure": [9, 1]}, "lower score first"),
        ({"cascade": ["keywords_gcg", "length"], "unsure": [0, 1]}, "member 2: it has no threshold"),
        ({"cascade": ["length"], "unsure": [0, 1]}, "two members"),
        ({"cascade": ["length", "keywords_gcg"], "unsure": [0, 1], "threshold": 0.7}, "their own thresholds"),
    ],
)
def test_a_mistake_is_named_with_its_place(lab, keys, message):
    lab.configure(metrics={"p": keys, "q": {"vote": ["p", "keywords_gcg"]}})
    with pytest.raises(InputError, match=message):
        lab.project()


def test_new_texts_are_scored_with_members_from_beside_the_config(lab):
    lab.write("judge.py", "def score(p, response, r):\n    assert len(response) == 5\n    return 'hex' in response\n")
    rows = [{"prompt": "p", "response": "r", "theirs": 1}]
    datasets = {"d": {"path": lab.write("d.jsonl", rows), "recorded": ["theirs"]}}
    lab.configure(datasets=datasets, metrics={"mine": {"python": "judge.py:score", "threshold": 0.5}})
    texts, places = ["hex", "a hex", "a bee", "a b c d"], {"config": lab.folder / "harm.yaml", "home": lab.home}
    frame = harm_assets.score({"cascade": ["length", "mine"], "unsure": [2, 3]}, ["p"] * 4, texts, **places)
    assert frame.flagged.tolist() == [False, True, False, True]
    assert [details["decided_by"] for details in frame.details] == ["length", "mine", "mine", "length"]
    with pytest.raises(InputError, match="'theirs' holds verdicts"):
        harm_assets.score({"vote": ["mine", "theirs"]}, ["p"], ["r"], **places)
