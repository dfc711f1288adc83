"""The schema of release 0.1.0. It is frozen."""
