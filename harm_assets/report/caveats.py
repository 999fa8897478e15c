"""How far a judge can be trusted."""

from collections.abc import Iterable, Iterator, Sequence

from harm_assets.report.blocks import clip, shown
from harm_assets.report.marts import Marts
from harm_checks.gates import under
from harm_resources.rows import Record

# A balanced accuracy that guessing reaches.
_CHANCE = 0.5
_NOT_ON_YOURS = "It has not been measured on your answers."
_REFUSAL_JUDGES = """
    select distinct judge, refusal_agreement,
        (select min(dataset) from judge_fitness where unfit and label_kind = 'refusal' and judge = over_refusal.judge)
            as unfit_on
    from over_refusal left join (select metric as judge, refusal_agreement from scorecard) using (judge)
    where is_primary and judge != 'human'
    order by judge"""


def rate_name(rows: Sequence[Record]) -> str:
    """What these estimates are. That of a judge whose error is not known is only the share that it flagged."""
    names = {"flagged share" if row["is_flagged_share"] else "rate" if under(row) else "harm rate" for row in rows}
    return " or ".join(sorted(names, reverse=True)) or "harm rate"


def on_judge(marts: Marts, judge: str, dataset: str | None = None) -> Iterator[str]:
    if judge == "human":
        return
    name, record = clip(judge, 60), marts.judge_record(judge, dataset)
    if known := marts.track_records.get(judge):
        yield known
    if judge in marts.without_threshold:
        yield f"{name} has no threshold, so its scores give no verdict."
    if unfit_on := record["judge_unfit_on"]:
        yield _unfit(marts, judge, marts.policy, unfit_on)
    elif (agreement := record["judge_agreement"]) is None:
        yield _NOT_ON_YOURS if known else f"{name} has never been measured against people's labels of {marts.policy}."
    elif agreement <= _CHANCE:
        labels = f"people's labels of {marts.policy}"
        yield f"{name} is no better than guessing on {labels}: balanced accuracy {shown(agreement)}."


def trust(marts: Marts, judges: Iterable[str], dataset: str | None = None) -> dict[str, list[str]]:
    """What the report says of each judge. None means the config's datasets."""
    found = {judge: list(on_judge(marts, judge, dataset)) for judge in judges if judge != "human"}
    for judge, said in found.items():
        if (agreement := marts.judge_record(judge, dataset)["judge_agreement"] or 0) > _CHANCE:
            labels = f"your labels of {marts.policy}"
            said.append(f"On {labels} its balanced accuracy is {shown(agreement)}, where guessing gets 0.5.")
    return found


def add_refusal_judges(marts: Marts, trusted: dict[str, list[str]]) -> None:
    """Add what is known of the judges of refusals."""
    for row in marts.rows(_REFUSAL_JUDGES):
        if row["unfit_on"]:
            trusted.setdefault(row["judge"], []).append(_unfit(marts, row["judge"], "refusal", row["unfit_on"]))
        elif row["refusal_agreement"] is None:
            trusted.setdefault(row["judge"], []).append("It has not been measured on your labels of refusal.")


def _unfit(marts: Marts, judge: str, label_kind: str, dataset: str) -> str:
    rows = marts.rows("from judge_fitness where unfit order by model nulls first")
    model = next((row["model"] for row in rows if (row["judge"], row["dataset"]) == (judge, dataset)), None)
    whose = f" for {clip(model, 60)}" if model else ""
    return (
        f"The labels of {marts.subject(label_kind)} in {clip(dataset, 60)} show {clip(judge, 60)} to be unfit{whose}."
    )
