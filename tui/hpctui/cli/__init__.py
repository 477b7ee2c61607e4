"""The commands."""

import gc

# Before anything is imported: the collector's usual pace slows the start, and with many jobs it makes keys lag.
gc.set_threshold(50_000, 20, 100)
