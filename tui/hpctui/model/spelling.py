"""Suggestions for a misspelt name."""

from collections.abc import Iterable

MAX_LISTED = 40


def nearest(word: str, known: Iterable[str]) -> str | None:
    """Return the known name that is most like `word`, ignoring case, or None if none is close."""
    from difflib import get_close_matches  # imported late: only a misspelt name needs it

    folded = {each.lower(): each for each in known}
    return next((folded[match] for match in get_close_matches(word.lower()[:100], folded, n=1)), None)


def spelling_advice(word: str, choices: Iterable[str]) -> str:
    """Return advice for an error message: the nearest choice or, if none is close, the list of choices."""
    choices = list(choices)
    if match := nearest(word, choices):
        return f'did you mean "{match}"?'
    return f"use one of {', '.join(choices[:MAX_LISTED])}" + ", ..." * (len(choices) > MAX_LISTED)
