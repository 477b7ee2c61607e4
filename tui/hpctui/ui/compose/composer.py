"""What the dialogs for opening, saving and submitting know of the Compose pane."""

from pathlib import Path
from typing import Any, Protocol

from textual.app import App
from textual.message import Message
from textual.notifications import SeverityLevel

from hpctui.api.client import Client
from hpctui.compose.draft import Draft
from hpctui.compose.session import ComposeSession, Edit
from hpctui.model.selection import Selection
from hpctui.ui.host import Host


class Composer(Protocol):
    """The part of `ComposePane` that those dialogs use; its methods are described there."""

    host: Host
    client: Client
    session: ComposeSession
    job: str | None
    under_cursor: Selection | None

    @property
    def app(self) -> App[Any]: ...

    def key(self, action: str) -> str: ...

    def tell(self, text: str, severity: SeverityLevel = "information") -> None: ...

    def post_message(self, message: Message) -> bool: ...

    def open(self, path: Path) -> None: ...

    def begin(self, draft: Draft) -> None: ...

    def reload(self) -> None: ...

    def change(self, edit: Edit, select: str | None) -> bool: ...
