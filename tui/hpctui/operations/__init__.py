"""What a user can do on one cluster, with one verb in each module."""
