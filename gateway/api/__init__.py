"""The HTTP API. Each `*routes.py` module lists its routes, and `app.py` puts them together."""
