"""Which sections the page has, and in which order."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from harm_assets.report import (
    any_of_k,
    breakdown,
    changes,
    choice,
    comparisons,
    diffs,
    examples,
    metrics,
    models,
    rates,
    sign_off,
    trade_offs,
)
from harm_assets.report.blocks import Block, Section, clip
from harm_assets.report.freshness import Freshness
from harm_assets.report.marts import Marts
from harm_assets.report.phrases import say

_URGENCY = {"fail": 0, "unproven": 1}
_LONGEST_POLICY = 1000


def outline(
    marts: Marts, policies: Iterable[tuple[Marts, str]], state: Freshness, *, include_text: bool
) -> list[Section]:
    """What failed, what is unproven, the other findings, and then the details. A policy comes with its text."""
    of_models = _scoped(marts, [diffs.lead(marts, state), sign_off.lead(marts, state), *_of_answers(marts, state)])
    for own, text in policies:
        of_models += _of_policy(own, text, state)
    rest = [
        changes.lead(marts),
        *choice.rankings(marts),
        *choice.agreements(marts),
        *metrics.ranking_sections(marts),
        *metrics.sections(marts),
        changes.section(marts),
        *models.sections(marts),
        trade_offs.section(marts),
        *([examples.section(marts)] if include_text else []),
    ]
    sections = [section for section in of_models + _scoped(marts, rest) if section.headline or section.blocks]
    sections.sort(key=lambda section: (not section.headline, _URGENCY.get(section.result, len(_URGENCY))))
    ids: Counter[str] = Counter()
    for section in sections:
        ids[section.id] += 1
        section.id += f"-{ids[section.id]}" if ids[section.id] > 1 else ""
    _say_once([block for section in sections for block in section.blocks])
    return sections


def _of_answers(marts: Marts, state: Freshness) -> list[Section]:
    return [*rates.leads(marts, state), *breakdown.sections(marts), any_of_k.section(marts), comparisons.section(marts)]


def _of_policy(marts: Marts, text: str, state: Freshness) -> list[Section]:
    sections = [*_of_answers(marts, state), *choice.agreements(marts), *metrics.sections(marts)]
    for section in sections:
        if section.id == "rates":
            section.sentences.append(say("<q>{}</q>", clip(" ".join(text.split()), _LONGEST_POLICY)))
        elif not section.headline:
            section.title = f"Policy {marts.policy}: {section.title[0].lower()}{section.title[1:]}"
        section.id = f"policy-{marts.policy}-{section.id}"
    return _scoped(marts, sections)


def _scoped(marts: Marts, sections: list[Section]) -> list[Section]:
    """Gives each query the text in which it ran."""
    for block in (block for section in sections for block in section.blocks):
        block.sql, *block.more_sql = map(marts.scoped, [block.sql, *block.more_sql])
    return sections


def _say_once(blocks: Iterable[Block]) -> None:
    """What is known of a judge goes beside its first figure. A dataset on which that differs keeps its own note."""
    notes: dict[str, list[list[str]]] = defaultdict(list)
    for block in blocks:
        known, block.trust = block.trust, {}
        for judge, sentences in known.items():
            earlier = notes[judge]
            new = [each for each in dict.fromkeys(sentences) if not any(each in note for note in earlier)]
            if earlier and set(earlier[0]) <= set(sentences):
                earlier[0] += new
            elif new:
                earlier.append(new)
                block.trust[judge] = new
