"""The Graph pane, and the drawing of DAGs."""
