"""Suggestions for a misspelt name."""

from collections import Counter
from collections.abc import Iterable

MAX_LISTED = 40


def nearest(word: str, known: Iterable[str]) -> str | None:
    """Return the known name that is most like `word`, ignoring case, or None if none is close."""
    from difflib import get_close_matches  # imported late: only a misspelt name needs it

    folded = {each.lower(): each for each in known}
    word = word.lower()[:100]
    likely = (each for each in get_close_matches(word, folded) if _is_slip(word, each))
    return next((folded[match] for match in likely), None)


def _is_slip(word: str, meant: str) -> bool:
    """Whether the word is a part of the one meant, or has it as a part, or differs by few letters for its length."""
    wrong = max((Counter(word) - Counter(meant)).total(), (Counter(meant) - Counter(word)).total())
    return word in meant or meant in word or wrong <= max(1, len(word) // 4)


def spelling_advice(word: str, choices: Iterable[str]) -> str:
    """Return advice for an error message: the nearest choice or, if none is close, the list of choices."""
    choices = list(choices)
    if match := nearest(word, choices):
        return f'did you mean "{match}"?'
    return f"use one of {', '.join(choices[:MAX_LISTED])}" + ", ..." * (len(choices) > MAX_LISTED)
