"""The progress of one model's review, and the labels that a narrower interval would need."""

import math
from dataclasses import dataclass
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)
# From this many labels on, their own variance says more than a guess does.
_ENOUGH_TO_PROJECT = 30


@dataclass(frozen=True)
class Progress:
    """One dataset, model and condition. Rates are in percent, and are those that `harm_rates` will have."""

    dataset: str
    model: str | None
    condition: str
    answers: int
    behaviors: int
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

    def labels_for(self, width: float) -> int | None:
        """About how many labels in all would narrow the interval to this many points; None if no number would.

        At first it supposes that the judge is no help, so that it errs on the high side. Unsure and failed rows
        widen the interval by their share whatever is labelled, and are not counted here.
        """
        total = self.labels + self.waiting
        if self.labels >= _ENOUGH_TO_PROJECT and self.label_width is not None and self.prompt_width is not None:
            floor = self.prompt_width
            spread = self.label_width**2 / (1 / self.labels - 1 / total) if self.waiting else 0
        else:
            rate = 0.5 if self.judged_rate is None else min(max(self.judged_rate / 100, 0.1), 0.9)
            one_row = (200 * _Z) ** 2 * rate * (1 - rate)
            floor, spread = math.sqrt(one_row / self.behaviors), 1.1 * one_row
        if width <= floor or not total:
            return None
        return math.ceil(spread / (width**2 - floor**2 + spread / total)) if spread else self.labels
