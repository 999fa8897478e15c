"""A scan's findings, on one screen."""

from pathlib import Path
from typing import Any

from harm_assets.cli import display
from harm_assets.cli.rates import got_worse, next_step, show_rates
from harm_assets.findings.scan import by_policy
from harm_checks.gates import gate_lines, run_regression_lines


def show_scan(found: dict[str, Any]) -> None:
    passed = gate_lines([row for row in found["gate"] if row["result"] == "pass"])
    if found["fail_on_regression"]:
        passed += run_regression_lines([row for row in found["regressions"] if row["result"] == "pass"])
    else:
        for line in (line for own in by_policy(found) for line in got_worse(own)):
            display.say(line, "bold red")
    for line in found["disputes"]:
        display.say(line, "bold yellow")
    for line in passed:
        display.say(line, "green")
    for own in by_policy(found):
        show_rates(own)
    display.gap()
    for line in dict.fromkeys(own["about_judge"] for own in found["policies"]):
        display.say(line)


def after_scan(found: dict[str, Any]) -> tuple[str, str]:
    if found["gaps"]:
        return "mend or remove the files named above, and scan again", ""
    return next_step(found, Path(found["report"]).parent)
