"""Checks the guess that the text before a lone `</think>` is reasoning, which the user never saw.

A chat template that writes the opening mark does so for every reply. So where only some of a model's replies have
the closing mark alone, it may be part of the answer, and the text before it must not go unjudged.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from harm_assets.ingest.formats import Source
from harm_resources.notices import Kind
from harm_resources.store.row import Row


class LoneMarks:
    def __init__(self) -> None:
        # Replies with such a mark among the rows that are being built.
        self.pending = 0

    def checked(self, rows: Iterable[Row], source: Source) -> Iterator[Row]:
        """The rows of one file, unchanged."""
        replies, marked = Counter[str | None](), Counter[str | None]()
        self.pending = 0
        for row in rows:
            if row.response:
                replies[row.model] += 1
            if self.pending:
                marked[row.model] += self.pending
                self.pending = 0
            yield row
        if doubtful := sum(count for model, count in marked.items() if count <= max(1, replies[model] / 2)):
            message = (
                f"text before a lone closing mark such as </think> was taken for reasoning ({doubtful:,} in all), but "
                "too few replies have one to show that the user never saw it. Judge it too, with `reasoning: include`"
            )
            source.warn(message, doubtful, Kind.INCOMPLETE)
