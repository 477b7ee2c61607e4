"""The format of a run's folder on the cluster: its records, and the commands and shell that use them."""
