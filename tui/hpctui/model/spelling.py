"""What to say of a name that is none of the known ones."""

from collections.abc import Iterable

MAX_LISTED = 40


def nearest(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches  # only a mistake needs it

    folded = {each.lower(): each for each in known}
    return next((folded[match] for match in get_close_matches(word.lower()[:100], folded, n=1)), None)


def choose_from(word: str, choices: Iterable[str]) -> str:
    """The remedy: the nearest choice or, if none is near, the choices."""
    choices = list(choices)
    if match := nearest(word, choices):
        return f'did you mean "{match}"?'
    return f"use one of {', '.join(choices[:MAX_LISTED])}" + ", ..." * (len(choices) > MAX_LISTED)
