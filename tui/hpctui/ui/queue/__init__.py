"""The Queue pane."""
