"""Problems, told with the file and the line that they are on."""

from collections.abc import Iterable

from msgspec import Struct

from hpctui.model.errors import BadInput, Problem
from hpctui.model.text import printable

KeyPath = tuple[str, ...]


class Source(Struct, frozen=True):
    """Where each key of a file stands. Paths have the keys' own names, however the file spells them."""

    name: str
    lines: dict[KeyPath, int] = {}
    inherits: dict[str, str] = {}
    """For a top-level section of named entries, the section from which each entry gets the keys that it lacks."""

    def line(self, path: KeyPath) -> int:
        """That of the key, of the default that a job got it from, or else of what encloses it."""
        for end in range(len(path), -1, -1):
            if line := self.lines.get(path[:end]):
                return line
            shared = self.inherits.get(path[0]) if end > 2 else None
            if shared and (line := self.lines.get((shared, *path[2:end]))):
                return line
        return 1

    def explain(self, problems: Iterable[Problem]) -> str:
        return "\n".join(
            f"{printable(self.name)}:{self.line(problem.path)}: {'warning: ' * problem.warning}{_short(str(problem))}"
            for problem in problems
        )


def _short(text: str) -> str:
    """A message quotes the value, which can be of any length; the remedy is at its end."""
    return printable(text if len(text) <= 1000 else f"{text[:300]}...{text[-300:]}")


class BadFile(BadInput):
    """All that is wrong with a file, in the order of its lines."""

    def __init__(self, source: Source, problems: Iterable[Problem]) -> None:
        self.source = source
        self.problems = sorted(dict.fromkeys(problems), key=lambda problem: source.line(problem.path))
        super().__init__(source.explain(self.problems))

    @classmethod
    def at(cls, name: str, line: int, message: str) -> "BadFile":
        """For a fault that stops the reading, and belongs to no key."""
        return cls(Source(name, {(): line}), [Problem((), message)])
