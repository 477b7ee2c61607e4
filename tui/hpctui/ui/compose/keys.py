"""Keys in the order in which they were typed, also when a slow link delivers many at once."""

from textual.events import Key
from textual.widget import Widget


def passed_on(widget: Widget, event: Key) -> bool:
    """A key that waited in a widget's queue while an earlier one moved the focus goes to where that is now."""
    if widget.app.focused is widget:
        return False
    event.stop().prevent_default()
    widget.app.post_message(Key(event.key, event.character))
    return True


async def run_binding(widget: Widget, event: Key) -> None:
    """At once: if it bubbled up, the keys after it would be handled first."""
    if active := widget.screen.active_bindings.get(event.key):
        event.stop().prevent_default()
        await widget.app.run_action(active.binding.action, active.node)
