"""The I/O that keeps a cluster's snapshot current, and sends the jobs that are waiting."""
