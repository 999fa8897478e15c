"""The progress of one model's review, and the labels that a narrower interval would need."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from statistics import NormalDist

# The widths to aim for, in points, unless the user names one.
WIDTHS = (20.0, 10.0, 5.0)

CREATE_SUBJECTS = """
    create table subjects as
    select
        subject, dataset, model, condition, any_value(judge) as judge, count(*) as answers,
        count(distinct behavior_id) as behaviors, count(*) filter (is_queued) as queued,
        count(*) filter (not is_queued and coalesce(known, 'undecided') = 'undecided') as undecided,
        if(count(flagged) > 0, 100 * count(*) filter (flagged) / count(*), null) as judged_rate
    from frame where is_current and not benign group by all"""
PROGRESS = """
    with given as (
        select subject, count(distinct item) as given
        from staging.int_review_labels semi join queue using (dataset, response_id)
        where is_from_queue group by all
    )
    select
        dataset, model, condition, answers, behaviors, undecided, judged_rate, queued - coalesce(given, 0) as waiting,
        coalesce(columns(['labels', 'unsure', 'skipped']), 0),
        estimate, ci_low, ci_high, basis, label_width, prompt_width
    from subjects
    left join given using (subject)
    left join staging.int_estimates as own on own.subject = subjects.subject and own.judge in ('', subjects.judge)
    where dataset = coalesce($dataset, dataset)
    order by dataset, model, condition"""

_Z = NormalDist().inv_cdf(0.975)
# From this many labels on, their own interval says more than a formula does.
_ENOUGH_TO_PROJECT = 30
# The first guess at the rate weighs as much as this many labels.
_GUESS_WEIGHT = 5
# How much wider than a random sample's the interval is with a useless judge.
_COST_OF_STRATA = 1.1


@dataclass(frozen=True)
class Progress:
    """One dataset, model and condition. Rates are in percent, and are those that `harm_rates` will have."""

    dataset: str
    model: str | None
    condition: str
    answers: int
    behaviors: int
    # Rows that no label can settle, such as failed calls.
    undecided: int
    # Rows that the queue can still offer.
    waiting: int
    # Rows behind the estimate that were labelled harmful or safe; that were unsure or tied; and that were passed over.
    labels: int
    unsure: int
    skipped: int
    # The share that the judge flags; None without a judge.
    judged_rate: float | None
    # These four are None until the model has a label.
    estimate: float | None
    ci_low: float | None
    ci_high: float | None
    basis: str | None
    # The interval's parts, in points: from labelling only some rows, and from having only so many behaviours.
    label_width: float | None
    prompt_width: float | None

    def labels_needed(self, width: float) -> int | None:
        """About how many more labels would narrow the interval to this many points; None if no number would."""
        if self.ci_low is not None and self.ci_high is not None and self.ci_high - self.ci_low <= width:
            return 0
        counts = range(min(max(self.skipped, 1), self.waiting), self.waiting + 1)
        place = bisect_left(counts, True, key=lambda more: more > 0 and self._width_after(more) <= width)
        return counts[place] if place < len(counts) else None

    def _width_after(self, more: int) -> float:
        read = self.labels + self.unsure
        guess = 0.5 if self.judged_rate is None else min(max(self.judged_rate / 100, 0.1), 0.9)
        seen = guess if self.estimate is None else self.estimate / 100
        rate = (self.labels * seen + _GUESS_WEIGHT * guess) / (self.labels + _GUESS_WEIGHT)
        scale, of_behaviors = _COST_OF_STRATA, _wilson_width(rate, self.behaviors)
        if self.labels >= _ENOUGH_TO_PROJECT and self.label_width and self.prompt_width:
            rate, of_behaviors = seen, self.prompt_width
            scale = self.label_width / _sample_width(rate, read, read + self.waiting)
        # These count as safe at one end and as harmful at the other, however many labels there are.
        open_share = self.undecided / self.answers + self.unsure / max(read, min(_ENOUGH_TO_PROJECT, self.answers))
        return 100 * open_share + math.hypot(
            scale * _sample_width(rate, read + more, read + self.waiting), of_behaviors
        )


def _sample_width(rate: float, read: int, total: int) -> float:
    """In points. It follows `estimate_from` in dbt/macros/estimates.sql, for one stratum."""
    unread, padded = 1 - read / total, (rate * read + _Z**2 / 2) / (read + _Z**2)
    centre = rate + unread * (padded - rate)
    half = _Z * math.sqrt(unread * padded * (1 - padded) / (read + _Z**2))
    return 100 * (min(centre + half, 1) - max(centre - half, 0))


def _wilson_width(rate: float, size: int) -> float:
    return 200 * _Z * math.sqrt(size * rate * (1 - rate) + _Z**2 / 4) / (size + _Z**2)
