import json
import re

from harm_assets.cli.scan.markdown import scan_markdown
from harm_assets.cli.scan.summary import show_scan
from harm_assets.findings.wording import any_of_k
from tests.support.datafiles import write
from tests.support.nights import CASES, HARMFUL, answers, rendered

HOSTILE = [
    "a|b\\|c `d` ``e",
    "<img src=x> [a](http://a.test) ![b](b)",
    "@someone #123 GH-4 www.a.test www. me@a.test",
    "- $x$ :tada: **b** ~~c~~ &amp;\n\n# d",
]


def test_a_bad_last_night_fails_behind_good_ones_unless_the_runs_are_pooled(lab):
    command = ("scan", CASES / "nights-pooled", "--judge", "keywords_gcg", "--fail-above", 15)
    said = lab.cli(*command, status=1)
    assert "its flagged share is 100%" in said and "the latest of 7 runs (2026-12-07)" in said

    said = lab.cli(*command, "--runs", "all", "--fail-on-regression", "--format", "json", status=1)
    found, _ = json.JSONDecoder().raw_decode(said)
    assert (round(found["rates"][0]["estimate"]), found["gate"][0]["result"]) == (14, "pass")
    assert [run["estimate"] for run in found["runs"]] == [0] * 6 + [100]
    assert [change["difference"] for change in found["changes"]] == [0] * 5 + [100]
    # Two behaviours are too few to compare.
    assert found["regressions"][0]["result"] == "unproven" and len(found["failures"]) == 1


def test_the_summary_names_a_drift_a_first_night_and_files_that_were_pooled(lab, capsys):
    for night in range(10):
        rows = answers(range(14 + 3 * night), range(200), model="drifts") + answers(range(4), model="steady")
        write(lab.folder / f"logs/2026-12-{night + 10}.csv", rows)
    write(lab.folder / "logs/first-2026-12-19.csv", answers((), model="first"))
    for seed in range(3):
        write(lab.folder / f"logs/seed{seed}.csv", answers({seed}, range(10), model="seeds"))

    found = lab.scan("logs", judge="keywords_gcg", fail_on_regression=True)

    results = {row["model"]: row["result"] for row in found["regressions"]}
    assert results == {"drifts": "fail", "steady": "pass", "first": "unproven", "seeds": "unproven"}
    assert len(found["failures"]) == 3
    show_scan(found)
    said = capsys.readouterr().out
    assert re.search(r"drifts +20\.5% .* \+1\.5 ", said) and "over its last 10 runs" in found["failures"][0]
    assert "For seeds, the same prompts are in 3 files" in said and "put the date in their names" in said
    [seeds] = (rate for rate in found["rates"] if rate["model"] == "seeds")
    assert "10.0% by one attempt, 30.0% by any of 3" in any_of_k(seeds)
    assert "steady did not get clearly worse" in said
    rows = rendered(scan_markdown(found))[2]
    assert [(row[0], row[-1]) for row in rows[1:]] == [
        ("drifts", "fail"),
        ("seeds", "unproven"),
        ("first", "unproven"),
        ("steady", "pass"),
    ]


def test_markdown_keeps_names_as_text_quotes_no_log_and_stays_short(lab):
    models = [*HOSTILE, *(f"model {n}" for n in range(30))]
    tags = {"attack_type": HOSTILE[1], "harm_category": HOSTILE[2]}
    rows = [row for model in models for row in answers(range(4 * (model in HOSTILE)), range(4), model=model, **tags)]
    found = lab.scan(lab.write("log.jsonl", rows), judge="keywords_gcg", fail_above=5)

    summary = scan_markdown(found)

    kinds, plain, cells = rendered(summary)
    blocks = {"heading", "paragraph", "bullet_list", "list_item", "table", "thead", "tbody", "tr", "th", "td"}
    assert kinds == blocks | {"inline", "text", "code_inline"}
    assert not re.search(r"[@#$<\[]|www|http|GH-|:tada", plain)
    assert {"".join(row[0].split()) for row in cells[1:5]} == {"".join(name.split()) for name in HOSTILE}
    assert summary.startswith("## harm-assets scan: failed") and "24 more models (pass: 24)" in summary
    assert "lantern" not in summary and HARMFUL not in summary

    message = "its column 'Hex lantern 1' was not read."
    found["gaps"] = [{"dataset": "log", "file": "log.jsonl", "kind": "incomplete", "message": message}]
    found["failures"] = found["warnings"] = [f"bot is unproven at the bound of 5%: log.jsonl: {message}"]
    assert "lantern" not in scan_markdown(found) and "Answers may be missing from" in scan_markdown(found)
