"""Records and rows drawn as trees, for the commands and the demo."""
