"""Reports the problems in a file, each with the file's name and its line."""

from collections.abc import Iterable

from msgspec import Struct

from hpctui.model.errors import BadInput, Problem
from hpctui.model.text import printable

KeyPath = tuple[str, ...]
"""The keys that lead to a value, in their main spellings, with list indices as text."""


class Source(Struct, frozen=True):
    """A file's name, and the line of each of its keys. Paths use each key's main spelling, whichever the file has."""

    name: str
    lines: dict[KeyPath, int] = {}
    inherits: dict[str, str] = {}
    """For a top-level section of named entries, the section from which each entry gets the keys that it lacks."""

    def line(self, path: KeyPath) -> int:
        """Return the line of the key; failing that, of the key that it is inherited from, or of what encloses it."""
        for end in range(len(path), -1, -1):
            if line := self.lines.get(path[:end]):
                return line
            shared = self.inherits.get(path[0]) if end > 2 else None
            if shared and (line := self.lines.get((shared, *path[2:end]))):
                return line
        return 1

    def explain(self, problems: Iterable[Problem]) -> str:
        """Return a line of text for each problem, which starts with the file's name and the line number."""
        return "\n".join(
            f"{printable(self.name)}:{self.line(problem.path)}: {'warning: ' * problem.warning}{_short(str(problem))}"
            for problem in problems
        )


def _short(text: str) -> str:
    """Cut the middle out of a long message. It may quote a value of any length, and its remedy is at its end."""
    return printable(text if len(text) <= 1000 else f"{text[:300]}...{text[-300:]}")


class BadFile(BadInput):
    """The error for a faulty file. It lists all the problems, in the order of their lines."""

    def __init__(self, source: Source, problems: Iterable[Problem]) -> None:
        self.source = source
        self.problems = sorted(dict.fromkeys(problems), key=lambda problem: source.line(problem.path))
        super().__init__(source.explain(self.problems))

    @classmethod
    def at(cls, name: str, line: int, message: str) -> "BadFile":
        """Return the error for one fault that stops the reading, and belongs to no key."""
        return cls(Source(name, {(): line}), [Problem((), message)])
