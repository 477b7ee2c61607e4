"""Draws states and DAGs as lines of styled text, for the dashboard and for `graph`."""
