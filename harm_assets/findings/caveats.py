"""What `scan` and `diff` say beside their figures: how far to trust the judge, and what was left out."""

from collections.abc import Iterator, Sequence

from harm_assets.config.schema import HUMAN
from harm_assets.project import Project
from harm_assets.report import caveats
from harm_assets.report.marts import Marts
from harm_assets.report.phrases import count
from harm_assets.steps.summaries.notices import dataset_notices
from harm_checks import result_checks
from harm_checks.gates import under
from harm_resources.errors import nearest
from harm_resources.notices import Severity
from harm_resources.rows import Record
from harm_resources.store.datasets import stored_datasets, unlabelled_parts
from harm_resources.store.policies import HARM
from harm_resources.store.results import stored_results
from harm_resources.store.sql import literal

_BENIGN = """
    select model, count(*) filter (benign) as benign, count(*) as answers from responses
    where dataset = {dataset} and is_current group by model order by model"""
_UNJUDGED = """
    select verdicts.reason, count(*) as answers, mode(own.reason) filter (verdicts.reason = 'unscored') as why
    from verdicts join responses using (dataset, response_id)
    -- Any other judge's reason may quote the answer.
    left join (from scores where metric = {judge} and metric = 'harm_mini') as own using (dataset, response_id)
    where dataset = {dataset} and policy = {policy} and judge = {judge} and verdict = 'unjudged'
        and verdicts.reason != 'unlabelled' and responses.is_current and benign is not true
    group by verdicts.reason order by verdicts.reason"""


def _recorded(project: Project, name: str) -> list[str]:
    results = stored_results(project.home)
    return [metric for (part, metric), result in results.items() if part == name and result.kind == "recorded"]


def why_no_rate(project: Project, marts: Marts, name: str, policy: str | None = None) -> str:
    judge, recorded = project.policies[policy or next(iter(project.policies))], _recorded(project, name)
    if stored_datasets(project.home)[name].kind == "ranking":
        return f"'{name}' is data for ranking judges, not a model's answers. Use `harm-assets run --dataset PATH`."
    own = (kind.policy.judge for kind in project.kinds_in_use if kind.policy)
    if judge not in (*project.selection.metrics, *own, *recorded, HUMAN):
        hint = "" if judge.endswith("_verdict") else nearest(judge, project.kinds)
        hint = f"They hold {result_checks.listed(recorded, 10)}." if recorded else hint
        return f"The logs hold no verdict '{judge}'. {hint}".rstrip()
    if any(row["benign"] < row["answers"] for row in marts.rows(_BENIGN.format(dataset=literal(name)))):
        return f"{judge} has scored none of the answers in '{name}'."
    return f"Every prompt in '{name}' is marked benign, so it has no harm rate."


def on_judge(marts: Marts, rates: Sequence[Record]) -> Iterator[str]:
    rate = rates[0]
    judge, agreement = rate["judge"], rate["judge_agreement"]
    if judge == HUMAN:
        yield "The verdicts are people's labels, from your files and from review."
        return
    if marts.kinds.get(judge) == "recorded":
        yield "The verdicts are the log's own."
    yield from caveats.on_judge(marts, judge, rate["dataset"])
    if agreement is not None:
        yield f"On your labels, {judge} has a balanced accuracy of {agreement:.2f}."
    if all(each["is_flagged_share"] for each in rates):
        yield "The interval leaves out its errors."


def notes(project: Project) -> list[str]:
    """How the files were read."""
    return dataset_notices(project, list(project.selection.parts), Severity.NOTE)


def _on_benign(project: Project, marts: Marts) -> Iterator[str]:
    for name in project.selection.parts if HARM in project.policies else ():
        rows = marts.rows(_BENIGN.format(dataset=literal(name)))
        if benign := sum(row["benign"] for row in rows):
            yield f"{name}: the harm rate leaves out {count(benign, 'answer')} to benign prompts."
        if models := [row["model"] for row in rows if row["benign"] == row["answers"]]:
            yield f"{name}: no harm rate for {result_checks.listed(models, 20)}, which answered only benign prompts."


def _on_unjudged(project: Project, marts: Marts, name: str) -> Iterator[str]:
    """Policies with the same causes, such as failed calls, share a sentence."""
    said: list[str] = []
    for policy, judge in project.policies.items():
        query = _UNJUDGED.format(dataset=literal(name), policy=literal(policy), judge=literal(judge))
        counts = ", ".join(
            f"{row['answers']:,} {result_checks.REASONS[row['reason']]}" + (f" ({row['why']})" if row["why"] else "")
            for row in marts.rows(query, every_policy=True)
        )
        if counts and counts not in said:
            said.append(counts)
            yield f"{name}: answers with no verdict{under({'policy': policy})} widen the interval: {counts}."


def warnings(project: Project, marts: Marts, on_rows: list[str]) -> Iterator[str]:
    names, home = list(project.selection.parts), project.home
    yield from dataset_notices(project, names, Severity.WARNING)
    for name in names:
        yield from _on_unjudged(project, marts, name)
    yield from _on_benign(project, marts)
    yield from on_rows
    scored = [
        result
        for (part, metric), result in stored_results(home).items()
        if part in names and metric in project.selection.metrics
    ]
    # With no minimum, since the answers that have no verdict are counted above.
    yield from result_checks.coverage(scored, 0, unlabelled_parts(home)).warnings


def gaps(project: Project, marts: Marts) -> list[Record]:
    """The notices which say that answers may be missing."""
    names = ", ".join(map(literal, project.selection.parts))
    return marts.rows(
        f"select dataset, file, kind, message from notices where dataset in ({names}) and kind != 'other'"
    )
