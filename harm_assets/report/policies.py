"""A section, and the summary's sentences, for each of the user's own policies."""

from markupsafe import Markup

from harm_assets.report import metrics, rates, runs
from harm_assets.report.blocks import Section, clip
from harm_assets.report.freshness import Freshness
from harm_assets.report.marts import Marts
from harm_assets.report.summary import SummaryItem

_LONGEST_TEXT = 1000


def section_and_summary(marts: Marts, text: str, state: Freshness) -> tuple[Section, SummaryItem]:
    """`marts` has the policy's rows."""
    trends, title = runs.results(marts, state), f"Policy {marts.policy}"
    parts = [runs.section(marts, trends), rates.section(marts), *metrics.sections(marts)]
    about = f"“{clip(' '.join(text.split()), _LONGEST_TEXT)}” A rate is the percentage of answers that break it."
    section = Section(f"policy-{marts.policy}", title, about, most=24)
    section.add(block for part in parts for block in part.blocks)
    section.left_out += [name for part in parts for name in part.left_out]
    sentences: list[Markup] = [*runs.findings(trends), *rates.findings(marts)]
    return section, SummaryItem(title, section.id, sentences, any(row["result"] != "pass" for row in trends))
