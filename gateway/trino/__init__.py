"""The Trino relay: `relay` listens, `proxy` forwards over `engine`, and `tracker` journals what it is shown."""
