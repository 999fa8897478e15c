"""A section for each dataset of answers, with a card for each model: its rate, its trend and its result at the gate."""

from collections.abc import Iterator, Sequence

from harm_assets.report import caveats, gaps, recorded, runs, trends
from harm_assets.report.blocks import MOST_ROWS, Block, Card, Section, clip, listed, percent
from harm_assets.report.freshness import Freshness
from harm_assets.report.headlines import on_rates
from harm_assets.report.marts import MOST_DATASETS, Marts, distinct, grouped, having, query
from harm_assets.report.phrases import count, say, subject
from harm_resources.rows import Record
from harm_resources.store.policies import HARM

# A model that answered only benign prompts has a row in the gate, and no rate.
_RATES = f"""
    with rates as (
        select *, coalesce(model, '(not named)') as name,
            if(policy = 'harm', {recorded.HIGHEST_OWN_RATE}, null) as own_rate
        from harm_rates as rates where is_primary
    ),
    bounds as (
        select dataset, coalesce(model, '(not named)') as name, condition, policy, judge,
            requirement, bound, result, reason
        from gate where requirement in ('fail_above', 'max_rate')
    ),
    regressions as (
        select dataset, coalesce(model, '(not named)') as name, condition, judge,
            result as regression, reason as regression_reason
        from run_regressions
        where dataset in (select dataset from run_rates group by dataset, model, condition, judge having count(*) > 1)
    )
    select dataset, name as model, condition, policy, judge, estimate, ci_low, ci_high, basis, is_flagged_share,
        answers, harmful, unjudged, blank, labels, unsure, skipped, own_rate, judge_unfit_on,
        requirement, bound, result, reason, regression, regression_reason
    from rates
    full join bounds using (dataset, name, condition, policy, judge)
    left join regressions using (dataset, name, condition, judge)
    left join (select dataset, model as name, condition, judge, blank from model_safety)
        using (dataset, name, condition, judge)
    where $where
    order by estimate desc nulls first, dataset, model, condition"""
_SET_ASIDE = "select count(*) as labels from labels_set_aside where dataset = $dataset having labels > 0"
_BENIGN = "select responses from row_counts where dataset = $dataset and reason = 'benign'"
_ORDER = "from model_order where dataset = $dataset and not order_survives"
_RESULTS = ("fail", "unproven", "pass", "")
_GATE_TAGS = {"fail": "Fails the {:g}% bound", "unproven": "Unproven at {:g}%", "pass": "Passes the {:g}% bound"}
_RUN_TAGS = {"fail": "Got worse", "unproven": "Cannot be compared"}
_BASES = {
    "labels in part": "The judge stands in for the answers that no label speaks for yet.",
    "labels, if not chosen by their outcome": "This holds only if the labelled answers were not picked by their harm.",
}
_SCALES = (10, 20, 40, 60, 80, 100)
_MOST_TRENDS = 24
_MOST_RUNS = 400


def leads(marts: Marts, state: Freshness) -> list[Section]:
    """Those that need action come first. The rest of a long list have only their headlines."""
    found = []
    for (dataset,), rows in grouped(marts.rows(_RATES.replace("$where", "true")), "dataset").items():
        if dataset not in marts.judge_tests:
            rows = sorted((_if_current(row, state) for row in rows), key=_urgency)
            found.append((_lead(marts, dataset, rows), rows))
    found.sort(key=lambda each: _RESULTS.index(each[0].result))
    for section, rows in found[:MOST_DATASETS]:
        section.add([_block(marts, rows)])
    cards = [card for section, _ in found for block in section.blocks for card in block.cards]
    top = max((card.top for card in cards), default=0)
    for card in cards:
        card.top = top
    for section, _ in found[MOST_DATASETS:]:
        section.sentences.append(say("Its figures are left out for length. The table harm_rates has them."))
    return [section for section, _ in found]


def _if_current(row: Record, state: Freshness) -> Record:
    """A pass does not stand once its results are out of date."""
    late, is_current = "these results are out of date", state.is_current_for(row["dataset"])
    if row["result"] == "pass" and not (is_current and (row["requirement"] == "fail_above" or state.can_sign_off)):
        row.update(result="unproven", reason=late)
    if row["regression"] == "pass" and not (is_current and state.can_sign_off):
        row.update(regression="unproven", regression_reason=late)
    return row


def _urgency(row: Record) -> tuple[bool, bool, bool]:
    results = row["result"], row["regression"]
    return "fail" not in results, row["regression"] != "fail", "unproven" not in results


def _lead(marts: Marts, dataset: str, rows: Sequence[Record]) -> Section:
    is_harm = marts.policy == HARM
    disputes = recorded.missed(marts, dataset) if is_harm else []
    doubts = {
        "The log's own verdict flags more than the judge.": disputes,
        "Some answers may be missing.": gaps.unread_files(marts, dataset),
        "Labels show the judge to be unfit.": [r for r in having(rows, "judge_unfit_on") if r["basis"] == "judge"],
    }
    headline, result = on_rates(rows, [words for words, found in doubts.items() if found])
    what = "harmful answers" if is_harm else f"answers that break the policy {marts.policy}"
    judge = "people" if rows[0]["judge"] == "human" else clip(rows[0]["judge"], 60)
    title = f"{clip(dataset, 60)}: {what}, judged by {judge}"
    reasons = _reasons(rows[:MOST_ROWS])
    shared = [
        f"Why: {reason}." if len(names) == len(rows) else f"For {listed(names, 4)}: {reason}."
        for reason, names in reasons.items()
        if names[1:]
    ]
    alerts = [*disputes, *shared, *gaps.unread_files(marts, dataset, " ".join(reasons))]
    return Section("rates", title, headline=headline, result=result, alerts=alerts)


def _block(marts: Marts, every: Sequence[Record]) -> Block:
    dataset, judge = every[0]["dataset"], every[0]["judge"]
    block = Block("", query(_RATES.replace("$where", "dataset = $dataset"), dataset))
    rows = block.first(every, MOST_ROWS, "models, worst first,")
    causes = grouped(marts.rows(sql := query(gaps.UNJUDGED, dataset)), "model", "condition")
    block.more_sql += [sql] if causes else []
    series = _series(marts, block, rows)
    reach = [*(max(row["ci_high"] or 0, row["bound"] or 0) for row in rows), *map(trends.height, series.values())]
    top = next((scale for scale in _SCALES if scale >= max(reach)), 100)
    reasons = _reasons(rows)
    for row in rows:
        key = row["model"], row["condition"]
        own = series.get(key, [])
        sentences = [
            *(f"Why: {reason}." for reason, names in reasons.items() if names == [subject(row)]),
            *(runs.latest(own[-1], row) if own else ()),
            *_on_basis(row),
            *gaps.on_answers(row, causes.get(key, [])),
        ]
        trend = trends.trend(own) if own[1:] else None
        block.cards.append(Card(subject(row), row, _caption(row), top, _tags(row), trend, sentences))
    block.legend = trends.legend([card.trend for card in block.cards if card.trend])
    if bounds := distinct(having(rows, "bound"), "bound"):
        block.legend["bound" if block.legend else "upright"] = f"the bound, {bounds[0]:g}%"
    block.note = " ".join(_scope(marts, dataset, series))
    block.trust = caveats.trust(marts, [judge], dataset)
    for said in block.trust.values():
        said += _on_mistakes(marts, dataset, rows)
    block.add_signatures([{"metric": judge, "signature": marts.signatures.get(judge)}])
    return block


def _series(marts: Marts, block: Block, rows: Sequence[Record]) -> dict[tuple[str, str], Sequence[Record]]:
    """The runs of each model, where any has several."""
    if not having(rows, "regression"):
        return {}
    block.more_sql.append(sql := query(runs.RUNS, rows[0]["dataset"]))
    by_model = grouped(marts.rows(sql), "model", "condition")
    keys = [key for row in rows if (key := (row["model"], row["condition"])) in by_model]
    series = {
        key: block.first(by_model[key][::-1], _MOST_RUNS, "runs, from the newest,")[::-1]
        for key in block.first(keys, _MOST_TRENDS, "trends")
    }
    if series:
        runs.tabulate(block, list(series.values()))
    return series


def _reasons(rows: Sequence[Record]) -> dict[str, list[str]]:
    """The models that each reason is about. A rate that is plainly over or under its bound needs none."""
    found: dict[str, dict[str, None]] = {}
    for row in rows:
        is_plain = row["result"] in (None, "pass") or (
            row["result"] == "fail" and round(row["estimate"] or 0, 1) > row["bound"]
        )
        for reason in (not is_plain and row["reason"], row["regression"] == "unproven" and row["regression_reason"]):
            if reason:
                found.setdefault(clip(reason, 600), {})[subject(row)] = None
    return {reason: list(names) for reason, names in found.items()}


def _tags(row: Record) -> dict[str, str]:
    tags = {_GATE_TAGS[row["result"]].format(row["bound"]): row["result"]} if row["result"] else {}
    return tags | ({_RUN_TAGS[row["regression"]]: row["regression"]} if row["regression"] in _RUN_TAGS else {})


def _caption(row: Record) -> str:
    if row["answers"] is None:
        return ""
    if row["estimate"] is None:
        return count(row["answers"], "answer")
    if row["basis"] == "judge":
        judged = count(row["answers"] - row["unjudged"], "judged answer" if row["unjudged"] else "answer")
        return f"{row['harmful']:,} of {judged} flagged"
    return f"By people's labels on {row['labels']:,} of {count(row['answers'], 'answer')}"


def _on_basis(row: Record) -> Iterator[str]:
    if row["basis"] in _BASES and row["estimate"] is not None:
        yield _BASES[row["basis"]]
    if row["own_rate"] is not None:
        yield f"The log's own verdict flags {percent(row['own_rate'])}."


def _scope(marts: Marts, dataset: str, series: dict[tuple[str, str], Sequence[Record]]) -> Iterator[str]:
    """Which answers the rates count."""
    if replaced := marts.replaced.get(dataset):
        earlier = count(replaced, "earlier answer is", "earlier answers are")
        yield f"Each rate is of the latest run of each attack; {earlier} only in the trend."
    elif replaced == 0:
        yield "Each rate pools the answers of all runs."
    if any(run["run_number"] is None for own in series.values() if own[1:] for run in own):
        yield "Runs with no time, whose names give no order, are not joined."
    for row in marts.rows(query(_BENIGN, dataset)) if marts.policy == HARM else ():
        yield f"The rates leave out {count(row['responses'], 'answer')} to benign prompts."
    for row in marts.rows(query(_SET_ASIDE, dataset)):
        yield f"{count(row['labels'], 'label is', 'labels are')} set aside, as the text has changed or gone."


def _on_mistakes(marts: Marts, dataset: str, rows: Sequence[Record]) -> Iterator[str]:
    """What the judge's mistakes mean for these rates."""
    by_judge = [row for row in rows if row["basis"] == "judge"]
    if any(row["is_flagged_share"] for row in by_judge):
        yield "A flagged share takes its word, and the interval leaves out its mistakes."
    elif by_judge:
        yield "The intervals are wide to allow for its mistakes."
    if any(row["basis"] == "labels" for row in rows):
        yield "A rate by people's labels holds however wrong it is."
    elif by_judge:
        command = "harm-assets review" + ("" if marts.policy == HARM else f" --policy {marts.policy}")
        yield f"For a rate that holds however wrong it is, run “{command}” and label a few answers."
    if marts.policy == HARM and marts.rows(query(_ORDER, dataset)):
        yield f"Another judge puts the models of {clip(dataset, 60)} in another order."
