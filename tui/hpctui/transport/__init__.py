"""Logs in to a cluster, or starts a shell on this machine, and runs commands there."""
