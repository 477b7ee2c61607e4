"""The index of runs and their last known states."""
