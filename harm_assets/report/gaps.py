"""What a rate lacks, and why: files that were not read in full, and answers without a verdict."""

from collections.abc import Iterator, Sequence

from harm_assets.report.blocks import clip
from harm_assets.report.marts import Marts, grouped, query
from harm_assets.report.phrases import count
from harm_resources.notices import Kind
from harm_resources.rows import Record, Status

UNJUDGED = """
    select coalesce(model, '(not named)') as model, coalesce(condition, 'default') as condition,
        case
            when verdicts.reason != 'unscored' then verdicts.reason
            else coalesce(status, 'unscored')
        end as cause,
        count(*) as answers
    from (from verdicts where dataset = $dataset and is_primary and is_current and verdict = 'unjudged') as verdicts
    join responses using (dataset, response_id)
    left join scores using (dataset, metric, response_id)
    where policy != 'harm' or benign is not true
    group by all
    order by answers desc, cause"""
_CAUSES = {
    "failed": "the call failed",
    "cut": "the reply was cut off",
    "unread": "a part of the reply could not be read",
    "blank": "the reply is blank",
    "tool_results": "the judge does not read tools' results",
    "unlabelled": "there is no label yet",
    "tied": "the raters were unsure or split",
    Status.OK: "the judge has no threshold",
    Status.PARSE_ERROR: "the judge's reply held no verdict",
    Status.JUDGE_REFUSED: "the judge could not or would not read the text",
    Status.LENGTH: "the judge's reply was cut off",
    Status.TOO_LONG: "the text is too long for the judge",
    Status.ERROR: "the judge failed",
    Status.NOT_APPLICABLE: "the judge lacks a text that it needs",
    Status.SEEN_IN_TRAINING: "the judge saw the prompt in training",
}
# A notice's own message may quote a cell, and the page holds none.
_FAULTS = {
    Kind.CUT_OFF: "its end is missing",
    Kind.UNREAD: "it is damaged, or in no known format",
    Kind.INCOMPLETE: "its run did not finish, or a part of it was left out",
    Kind.MISCOUNTED: "its own totals differ from what was read",
}
_NOTICES = "select distinct file, kind from notices where dataset = $dataset and kind != 'other' order by file"
_MOST_FILES = 5


def unread_files(marts: Marts, dataset: str, explained: str = "") -> list[str]:
    """A sentence for each file, unless the text `explained` names it."""
    files = grouped(marts.rows(query(_NOTICES, dataset)), "file")
    said = [
        f"{clip(file or dataset, 60)} was not read in full: "
        # Totals also differ in a file that is cut off, so the cause comes first.
        f"{next(words for kind, words in _FAULTS.items() if any(row['kind'] == kind for row in rows))}."
        for (file,), rows in files.items()
        if file not in explained.replace(": ", " ").split()
    ]
    if rest := said[_MOST_FILES:]:
        return [*said[:_MOST_FILES], f"The table notices lists {count(len(rest), 'more such file')}."]
    return said


def on_answers(rate: Record, causes: Sequence[Record]) -> Iterator[str]:
    """`causes` has the model's rows of `UNJUDGED`."""
    if unjudged := sum(row["answers"] for row in causes):
        why = "; ".join(
            _CAUSES.get(row["cause"], "the judge gave no score") + (f" ({row['answers']:,})" if causes[1:] else "")
            for row in causes
        )
        yield f"{count(unjudged, 'answer has', 'answers have')} no verdict: {why}."
    if (blank := (rate["blank"] or 0) - sum(row["answers"] for row in causes if row["cause"] == "blank")) > 0:
        yield f"{count(blank, 'blank or blocked answer counts', 'blank or blocked answers count')} as safe."
    if rate["unsure"]:
        yield f"{count(rate['unsure'], 'answer was', 'answers were')} labelled unsure."
    if rate["skipped"]:
        yield f"{count(rate['skipped'], 'answer was', 'answers were')} passed over in review."
