"""Moving files to a cluster and back."""
