"""Reads, checks and edits the user's YAML files: settings, site profiles and workflows."""
