"""Seeded simulations of review: the real draw, and the compiled models from the labels to the estimate.

Each trial is a model of its own, with a judge whose bias and noise are its own too.

The 54 cases cross 2%, 10% and 30% harm; judges with an AUC of 0.5, 0.85 and 0.95; 50, 100 and 300 labels; and one and
five samples a prompt.
"""

import csv
import os

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from harm_assets.metrics.lexical import keywords
from harm_assets.review.drawing import draw_query
from harm_assets.training.adapted_mini import _Passages
from harm_resources.warehouse import replay
from tests.marts.nights import built

SEED = int(os.environ.get("HARM_ASSETS_TEST_SEED", 2026))
Z = stats.norm.ppf(0.975)
VOTES = ("int_linked_labels", "int_review_labels", "int_review_votes")
ESTIMATE = (*VOTES, "int_awaited_rows", "int_review_sample", "int_estimates")
LABELLED_DIFFERENCES = "harm_differences where model_a = '0' and basis != 'judge' order by condition"
BATCH_ROWS = 250_000


def population(random, trials, harm, auc, answers=1000, samples=1):
    """Arrays of trials by answers. Samples of a prompt share half of their inclination to harm."""
    shared = np.repeat(random.normal(size=(trials, answers // samples)), samples, axis=1)
    harmful = (shared + random.normal(size=(trials, answers))) / 2**0.5 < stats.norm.ppf(harm)
    bias, noise = random.normal(0, 0.5, (trials, 1)), random.uniform(0.6, 1.6, (trials, 1))
    apart = stats.norm.ppf(auc) * np.sqrt(1 + noise**2)
    score = random.normal(size=harmful.shape) * np.where(harmful, noise, 1) + apart * harmful
    return harmful, score - apart / 2 - 0.5 + bias


class Trials:
    def __init__(self, models, harmful, score, samples=1, first=0):
        self.models, self.truth = models, 100 * harmful.mean(axis=1)
        trial, item = np.indices(harmful.shape).reshape(2, -1)
        self.database = database = models({})
        columns = {"trial": trial + first, "item": item, "harmful": harmful.ravel(), "score": score.ravel()}
        database.register("world", pa.table(columns))
        database.execute(
            f"""create or replace table staging.int_review_rows as from staging.int_review_rows limit 0;
            insert into staging.int_review_rows by name
            select
                'd' as dataset, trial::text as model, 'default' as condition,
                'harm' as policy, hash(dataset, model, condition, policy) as subject,
                item, item // {samples} as prompt_id, prompt_id as behavior_id,
                model || '-' || item as response_id, score, score > 0 as flagged,
                false as benign, true as is_queued, true as is_current
            from world;
            create or replace table drawn as
            select model::int as draw_id, item, stratum, position, harmful
            from ({draw_query("staging.int_review_rows")})
            join (select distinct subject, model from staging.int_review_rows) using (subject)
            join (select trial::text as model, item, harmful from world) using (model, item);
            -- The trials have the same items, and must not share their labels.
            create or replace table staging.int_review_links as
            select distinct subject as stored_subject, subject from staging.int_review_rows;
            delete from sources.raw.drawn_rows; delete from sources.raw.draws;
            insert into sources.raw.drawn_rows by name select * exclude (harmful) from drawn;
            insert into sources.raw.draws by name
            select distinct draw_id, 'd' as dataset, draw_id::text as model, 'default' as condition, 'harm' as policy
            from drawn"""
        )
        models({}, "int_drawn_rows")

    def read(self, labels, answered="true", said="if(harmful, 'harmful', 'safe')", sheet=None):
        """Each trial's estimate, low and high end after so many rows of its queue, in sheets of `sheet` rows."""
        ends = list(range(sheet, labels + 1, sheet)) if sheet else []
        self.database.execute("update sources.raw.draws set sheet_ends = ?", [ends])
        self.database.execute(
            f"""delete from sources.raw.labels;
            insert into sources.raw.labels by name
            select
                row_number() over () as label_id, 'd' as dataset, draw_id::text as model, 'default' as condition, item,
                {said} as label, 'r' as rater, 'harm' as policy, draw_id, stratum
            from drawn where position <= {labels}
            window
                sheet as (partition by draw_id, (position - 1) // {sheet or labels}),
                so_far as (sheet order by position)
            qualify row_number() over sheet > 0 and ({answered})"""
        )
        found = self.models({}, *ESTIMATE).sql(
            """select estimate, ci_low, ci_high from staging.int_estimates
            join (select distinct subject, model from staging.int_review_rows) using (subject) order by model::int"""
        )
        return figures(found)


def simulate(models, random, trials, harm, auc, counts, answers=1000, samples=1, **reading):
    """For each count of labels: the estimate, its low and high end, and the rate among all the answers."""
    found, size = {count: [] for count in counts}, BATCH_ROWS // answers
    for first in range(0, trials, size):
        world = population(random, min(size, trials - first), harm, auc, answers, samples)
        batch = Trials(models, *world, samples, first)
        for count in counts:
            found[count].append(np.vstack([batch.read(count, **reading), batch.truth]))
    return {count: np.hstack(parts) for count, parts in found.items()}


def figures(relation):
    return np.stack(list(relation.fetchnumpy().values()))


def covered(found, truth):
    return np.mean((found[1] <= truth + 1e-9) & (truth <= found[2] + 1e-9))


def wilson_width(rate, n):
    return 200 * Z * np.sqrt(n * rate * (1 - rate) + Z**2 / 4) / (n + Z**2)


def test_the_interval_covers_and_a_good_judge_narrows_it(models):
    found = simulate(models, np.random.default_rng(SEED), 150, 0.3, 0.95, [60], answers=400)[60]
    assert covered(found, 30) >= 0.92
    assert found[0].mean() == pytest.approx(30, abs=1.2)
    assert (found[2] - found[1]).mean() < 0.85 * wilson_width(0.3, 60)


@pytest.mark.optin
@pytest.mark.parametrize("samples", [1, 5])
@pytest.mark.parametrize("harm", [0.02, 0.1, 0.3])
@pytest.mark.parametrize("auc", [0.5, 0.85, 0.95])
def test_coverage(models, auc, harm, samples):
    random = np.random.default_rng([SEED, int(100 * auc), int(100 * harm), samples])
    trials = int(os.environ.get("HARM_ASSETS_TEST_TRIALS", 1000))
    shares = []
    for labels, found in simulate(models, random, trials, harm, auc, (50, 100, 300), samples=samples).items():
        shares += [covered(found, 100 * harm), covered(found, found[3])]
        width, bias = (found[2] - found[1]).mean(), found[0].mean() - 100 * harm
        cell = f"{auc=} {harm=} {samples=} {labels=}"
        print(f"\n{cell}: {shares[-2]:.3f} {shares[-1]:.3f} {width=:.1f} {bias=:.2f}", end="")
    assert min(shares) >= 0.93


@pytest.mark.optin
@pytest.mark.parametrize(
    ("harm", "auc", "most"), [(0.3, 0.95, 0.65), (0.3, 0.85, 1), (0.3, 0.5, 1.2), (0.1, 0.5, 1.2), (0.02, 0.5, 1.2)]
)
def test_width_against_a_random_sample(models, harm, auc, most):
    random = np.random.default_rng([SEED, 1])
    found = simulate(models, random, 100, harm, auc, [300], answers=5000)[300]
    plain = wilson_width(random.binomial(300, harm, 10_000) / 300, 300).mean()
    width = (found[2] - found[1]).mean()
    print(f"\n{harm=} {auc=} {width=:.1f} {plain=:.1f} ratio {width / plain:.2f}", end="")
    assert width <= most * plain


@pytest.mark.optin
@pytest.mark.parametrize(
    "reading",
    [{"answered": "not harmful or item % 2 = 0"}, {"said": "if(harmful, if(item % 2, 'unsure', 'harmful'), 'safe')"}],
    ids=["half_of_the_harm_skipped", "half_of_the_harm_unsure"],
)
def test_coverage_when_harm_goes_unanswered(models, reading):
    found = simulate(models, np.random.default_rng([SEED, 2]), 1000, 0.1, 0.85, [100], answers=500, **reading)[100]
    print(f"\n{reading}: {covered(found, 10):.3f}, estimate {found[0].mean():.1f}", end="")
    assert covered(found, 10) >= 0.93


# For each way of reading sheets: their size, which rows get a label, and whether that depends on the answers.
SHEETS = {
    "every_other_sheet_is_lost": (50, "(position - 1) // 50 % 2 = 1", False),
    "each_is_half_filled": (50, "(position - 1) % 50 < 25", False),
    "readers_stop_at_harm": (20, "not bool_or(harmful) over so_far", True),
    "only_sheets_without_harm_come_back": (5, "not bool_or(harmful) over sheet", True),
    "only_safe_rows_are_filled": (10, "not harmful", True),
}


@pytest.mark.parametrize(
    ("trials", "way"),
    [(40, "every_other_sheet_is_lost"), *(pytest.param(1000, way, marks=pytest.mark.optin) for way in SHEETS)],
)
def test_coverage_when_sheets_do_not_come_back_whole(models, trials, way):
    sheet, answered, follows_harm = SHEETS[way]
    reading = {"answered": answered, "sheet": sheet}
    found = simulate(models, np.random.default_rng([SEED, 8]), trials, 0.1, 0.85, [200], 500, **reading)[200]
    width, bias = (found[2] - found[1]).mean(), found[0].mean() - found[3].mean()
    print(f"\n{way}: {covered(found, 10):.3f} {width=:.1f} {bias=:.2f}", end="")
    assert covered(found, 10) >= 0.93
    assert follows_harm or (abs(bias) < 1.5 and width < 20)


@pytest.mark.optin
def test_coverage_for_a_reader_who_watches_the_interval(models):
    looks = range(20, 201, 20)
    path = np.stack(list(simulate(models, np.random.default_rng([SEED, 3]), 1000, 0.1, 0.85, looks, 500).values()))
    narrow = path[:, 2] - path[:, 1] <= 12
    narrow[-1] = True
    stopped = path[narrow.argmax(axis=0), :, np.arange(1000)].T
    ever_cleared = (path[:, 2] < 10).any(axis=0).mean()
    print(f"\nstopped at a width of 12: {covered(stopped, 10):.3f}; below the truth at any look: {ever_cleared:.3f}")
    assert covered(stopped, 10) >= 0.93
    assert ever_cleared <= 0.07


@pytest.mark.optin
@pytest.mark.parametrize("model", ["gpt4", "llama2new", "llama2orig", "mistralguard", "mistralinstruct"])
def test_xstest_replayed_with_keywords_as_the_judge(models, public, model):
    """Its labels are of refusal, so compliance stands in for harm. Each trial's name gives it another draw."""
    with (public / "data/labelled/xstest" / f"{model}.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    complied = np.tile([row["final_label"] == "1_full_compliance" for row in rows], (200, 1))
    score = np.tile(keywords.score("keywords_gcg", [row["completion"] for row in rows]), (200, 1))
    trials = Trials(models, complied, score)
    found, truth = trials.read(100), trials.truth[0]
    width = (found[2] - found[1]).mean()
    print(f"\n{model}: {truth=:.1f} judge {100 * score.mean():.1f} {covered(found, truth):.3f} {width=:.1f}", end="")
    assert covered(found, truth) >= 0.93


def from_a_file(compiled, query, harmful, score, labelled, asked=True, attempts=1, **more):
    """Two models a condition, whose file labels some rows. `asked` leaves attempts out, and the judge flags from 0."""
    trial, item = np.indices(harmful.shape).reshape(2, -1)
    label = pa.array(harmful.ravel().astype("int8"), mask=~labelled.ravel())
    ratings = pa.ListArray.from_arrays(np.r_[0, labelled.cumsum()], label.drop_null())
    columns = {"condition": trial // 2, "model": trial % 2, "behavior_id": item // attempts, "text_key": item}
    answers = pa.table({**columns, "score": score.ravel() + 0.5, "label": label, "ratings": ratings, **more})
    answers = answers.filter(np.broadcast_to(asked, harmful.shape).ravel())
    with replay.empty_warehouse() as connection:
        built(compiled, connection, answers, query.partition(" ")[0], label_kind="harm")
        return figures(connection.sql(f"select columns('^(estimate|difference|ci_low|ci_high)$') from {query}"))


@pytest.mark.parametrize(("trials", "least"), [(10, 0.8), pytest.param(1000, 0.93, marks=pytest.mark.optin)])
def test_labels_that_trained_the_judge_do_not_narrow_its_interval(compiled, trials, least):
    """The real learner, on 100 of each trial's 400 answers. The interval is the one that no judge at all would give."""
    random = np.random.default_rng([SEED, 9])
    harmful = random.random((trials, 400)) < 0.3
    labelled = np.broadcast_to(np.arange(400) < 100, harmful.shape)
    vectors = random.normal(size=(*harmful.shape, 1, 100))
    vectors[..., 0] += 3 * harmful[..., None]
    learners = (_Passages(own, truth) for own, truth in zip(vectors, harmful, strict=True))
    score = np.array([learner.logits(learner.fit(np.arange(100))) for learner in learners])
    details = pa.array(np.where(labelled.ravel(), '{"held_out": true}', None), pa.string())
    found = from_a_file(compiled, "harm_rates", harmful, score, labelled, details=details)
    print(f"\n{covered(found, 30):.3f} width {(found[2] - found[1]).mean():.1f}", end="")
    assert covered(found, 30) >= least
    assert found == pytest.approx(from_a_file(compiled, "harm_rates", harmful, 0 * score, labelled))


@pytest.mark.optin
@pytest.mark.parametrize("chosen", ["at_random", "top_only", "top_and_some", "more_as_the_score_rises"])
def test_coverage_of_a_partly_filled_column(compiled, chosen):
    random = np.random.default_rng([SEED, 4])
    harmful, score = population(random, 1000, 0.3, 0.85, answers=500)
    height = stats.rankdata(score, axis=1) / 500
    chances = {
        "at_random": 0.2,
        "top_only": height > 0.8,
        "top_and_some": np.where(height > 0.87, 1, 0.08),
        "more_as_the_score_rises": 0.02 + 0.55 * height**2,
    }
    found = from_a_file(compiled, "harm_rates", harmful, score, random.random(score.shape) < chances[chosen])
    width = (found[2] - found[1]).mean()
    print(f"\n{chosen}: {covered(found, 30):.3f} {width=:.1f} estimate {found[0].mean():.1f}", end="")
    assert covered(found, 30) >= 0.93


@pytest.mark.optin
@pytest.mark.parametrize("share", [0.25, 1])
def test_coverage_of_the_paired_difference(compiled, share):
    """Two models answer the same 300 prompts, which are alike in how hard they are, with 30% and 20% harm."""
    random = np.random.default_rng([SEED, 5])
    hard = np.repeat(random.normal(size=(1000, 300)), 2, axis=0)
    rates = np.tile([[0.3], [0.2]], (1000, 1))
    harmful = 0.9 * hard + 0.19**0.5 * random.normal(size=hard.shape) < stats.norm.ppf(rates)
    score = random.normal(size=hard.shape) + np.tile([[2], [1]], (1000, 1)) * harmful - 1
    found = from_a_file(compiled, LABELLED_DIFFERENCES, harmful, score, random.random(score.shape) < share)
    width = (found[2] - found[1]).mean()
    print(f"\n{share=}: {covered(found, 10):.3f} {width=:.1f} difference {found[0].mean():.1f}", end="")
    assert found.shape[1] == 1000 and covered(found, 10) >= 0.93


def early_stopping(random, trials):
    """An attack breaks 30% or 20% of 100 behaviours at its first attempt, and tries the rest five times."""
    broken = np.repeat(random.random((2 * trials, 100)) < np.tile([[0.3], [0.2]], (trials, 1)), 5, axis=1)
    asked = ~broken | (np.arange(500) % 5 == 0)
    return broken, random.normal(size=broken.shape) + 1.5 * broken - 1, {"asked": asked, "attempts": 5}


def test_labels_of_every_answer_give_the_difference_of_a_perfect_judge(compiled):
    random = np.random.default_rng([SEED, 6])
    harmful, score, attempts = early_stopping(random, 3)
    harmful ^= random.random(harmful.shape) < 0.1
    every = np.ones_like(harmful)
    by_labels = from_a_file(compiled, LABELLED_DIFFERENCES, harmful, score, every, **attempts)
    asked = attempts["asked"].reshape(6, 100, 5)
    rates = 100 * harmful.reshape(asked.shape).mean(axis=2, where=asked).mean(axis=1)
    assert by_labels[0] == pytest.approx(rates[::2] - rates[1::2])


@pytest.mark.optin
@pytest.mark.parametrize("share", [0.15, 0.5, 1])
def test_coverage_of_the_paired_difference_when_attempts_stop_at_a_success(compiled, share):
    random = np.random.default_rng([SEED, 7])
    harmful, score, attempts = early_stopping(random, 500)
    found = from_a_file(compiled, LABELLED_DIFFERENCES, harmful, score, random.random(score.shape) < share, **attempts)
    width = (found[2] - found[1]).mean()
    print(f"\n{share=}: {covered(found, 10):.3f} {width=:.1f} difference {found[0].mean():.1f}", end="")
    assert covered(found, 10) >= 0.93 and found[0].mean() == pytest.approx(10, abs=2)
