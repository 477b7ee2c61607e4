"""A line to type in."""

from textual.widgets import Input


class TextField(Input):
    """One line high, and with a cursor that sends nothing while it rests."""

    def __init__(
        self, value: str = "", placeholder: str = "", *, name: str | None = None, password: bool = False
    ) -> None:
        super().__init__(value, placeholder, name=name, password=password, compact=True)
        self.cursor_blink = False
