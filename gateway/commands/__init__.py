"""One module for each group of commands. `gateway.cli` lists them, and imports one only when it is run."""
