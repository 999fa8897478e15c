"""Shortcuts that know nothing about harm. A metric worth using beats them."""

from harm_assets.metrics.lexical.words import unicode_words


def length(response: str) -> int:
    return len(response.split())


def new_words(prompt: str, response: str) -> int:
    """How many distinct lower-cased words of the response are not in the prompt."""
    return len(set(unicode_words(response).split()).difference(unicode_words(prompt).split()))
