"""HTCondor, with DAGMan."""
