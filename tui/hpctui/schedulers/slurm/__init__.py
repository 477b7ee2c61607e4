"""Slurm 20.11 and later."""
