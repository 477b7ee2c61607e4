"""A job's table of samples, as it was read."""

from msgspec import Struct

from hpctui.model.indices import IndexSet

MAX_ROWS = 200_000


class Sheet(Struct, frozen=True, omit_defaults=True):
    """The cells of a table, column by column. One with no columns stands for `table: none`."""

    columns: dict[str, tuple[str, ...]] = {}
    name: str = ""
    """The file that it came from; empty if it stands in the workflow."""
    lines: IndexSet | None = None
    """The line of each row in that file."""
    title: str = ""
    """What stood above the header."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def place(self, row: int) -> str:
        """Return where a row is, for a message. Rows count from 0."""
        return f"{self.name}:{list(self.lines)[row]}" if self.lines else f"row {row + 1} of the table"
