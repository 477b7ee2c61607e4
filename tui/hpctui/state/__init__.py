"""Pure functions from evidence to the states of jobs, and to the causes of failures."""
