"""Reaching into a running job: a command, a terminal, and a port."""
