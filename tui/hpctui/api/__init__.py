"""The Python API. The commands and the dashboard reach clusters only through it."""
