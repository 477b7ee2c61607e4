"""Draws states, DAGs, use and progress as lines of styled text, for the dashboard and the commands."""
