"""One adapter per scheduler. Adapters do no I/O."""
