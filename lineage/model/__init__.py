"""Plain values that every other part shares. Nothing here imports the rest of the project."""
