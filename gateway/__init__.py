"""The proxy: relays, API, commands and the wiring between them."""
