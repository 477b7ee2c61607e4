"""Logs in to a cluster, or starts a shell on this machine, and runs commands there."""

LOGIN_SHELL = ("bash", "-l", "-s")
"""The command that starts bash. It has only plain words, which tcsh, zsh and fish pass on unchanged."""
