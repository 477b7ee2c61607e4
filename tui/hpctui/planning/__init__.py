"""From a workflow to a plan, its checks and its files. Nothing here needs a connection."""
