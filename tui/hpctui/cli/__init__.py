"""The commands."""

import atexit
import gc
import sys

# Before anything is imported: the collector's usual pace slows the start.
gc.set_threshold(200_000, 20, 100)
atexit.register(gc.freeze)  # or Python scans every object once more at exit
sys.setswitchinterval(0.0002)  # a key or a request takes many turns of the event loop, and each waits so for a thread
