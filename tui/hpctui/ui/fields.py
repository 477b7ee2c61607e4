"""A line to type in."""

from textual.widgets import Input


class TextField(Input):
    """A one-line input. Its cursor does not blink, so nothing is sent to the terminal while it rests."""

    def __init__(
        self, value: str = "", placeholder: str = "", *, name: str | None = None, password: bool = False
    ) -> None:
        super().__init__(value, placeholder, name=name, password=password, compact=True)
        self.cursor_blink = False
