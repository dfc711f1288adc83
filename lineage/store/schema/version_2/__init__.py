"""What changes in the schema after release 0.1.0."""
