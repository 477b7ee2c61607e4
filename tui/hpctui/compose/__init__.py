"""Writing a workflow: the draft, its edits, its preview and its summary."""
