"""The commands."""

import atexit
import gc

# Before anything is imported: the collector's usual pace slows the start.
gc.set_threshold(200_000, 20, 100)
atexit.register(gc.freeze)  # or Python scans every object once more at exit
