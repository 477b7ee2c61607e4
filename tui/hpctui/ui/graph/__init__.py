"""The Graph pane."""
