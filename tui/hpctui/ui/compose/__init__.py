"""The Compose pane."""
