"""A run's folder on the cluster: its records, and the commands and shell functions that read and write them."""
