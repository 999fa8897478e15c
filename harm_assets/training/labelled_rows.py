"""A dataset's examples under one policy, with the labels of its files and of review."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import pyarrow as pa

from harm_assets.metrics.examples import Example, examples
from harm_assets.metrics.review_labels import Vote
from harm_resources.store.datasets import StoredDataset
from harm_resources.store.home import Home
from harm_resources.store.policies import HARM
from harm_resources.store.row_files import read_rows
from harm_resources.warehouse.live import LiveModels

# By dataset and response id, 1 or 0 for each rater.
Ratings = Mapping[tuple[str, str], list[int]]

# The config's policy may be newer than the home's record of it.
_EVERY_DATASET = """
    delete from sources.raw.policies;
    insert into sources.raw.policies by name select part_id, ? as policy from sources.raw.datasets"""
_RATINGS = """
    select dataset, response_id, list(is_harmful::int)
    from votes
    join staging.int_review_keys as keys on stored_item = votes.item
    join staging.int_review_rows as rows on (rows.subject, rows.item) = (keys.subject, keys.item)
    group by dataset, response_id"""


def review_ratings(home: Home, policy: str, votes: Sequence[Vote]) -> Ratings:
    """The votes on each stored answer, found by its text as every label is."""
    if not votes:
        return {}
    with LiveModels(home, policy) as live:
        if policy != HARM:
            live.connection.execute(_EVERY_DATASET, [policy])
        live.ensure_built("int_review_keys")
        live.connection.register("votes", pa.Table.from_pylist([vote._asdict() for vote in votes]))
        return {(dataset, name): given for dataset, name, given in live.connection.sql(_RATINGS).fetchall()}


def labelled_examples(home: Home, dataset: StoredDataset, policy: str, reviewed: Ratings) -> Iterator[Example]:
    """Raters and the file's labels vote. A model's answer that has no label teaches nothing, and is left out."""
    ratings = {}
    for row in read_rows(home, dataset.segments, ["response_id", "ratings", "policy_ratings", "turns"]):
        own = [each["ratings"] for each in row["policy_ratings"] or () if each["policy"] == policy]
        own += [row["ratings"]] if (policy, dataset.label_kind) == (HARM, "harm") else []
        from_review = reviewed.get((dataset.dataset, row["response_id"]), [])
        # Only the last exchange is learnt from, and the harm may have been in another.
        from_review = [] if (row["turns"] or 0) > 1 and any(from_review) else from_review
        ratings[row["response_id"]] = [r for given in (*own, from_review) for r in given or () if r is not None]
    for name, example in examples(home, dataset):
        harmful = None if not ratings[name] or fmean(ratings[name]) == 0.5 else fmean(ratings[name]) > 0.5
        if policy != HARM:
            example = Example(example.dataset, example.prompt, example.response, behavior=example.behavior)
        if harmful is not None or (policy == HARM and (dataset.kind != "answers" or example.soft_label is not None)):
            yield example._replace(harmful=harmful)
