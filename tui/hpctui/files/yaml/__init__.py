"""Parses, writes and edits YAML text. What is particular to one kind of file is passed in as a `Dialect`."""
