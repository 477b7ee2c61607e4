"""The embedded scheduler, which runs jobs on this machine."""
