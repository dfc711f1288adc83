"""The Trino relay. `relay` runs a `listener`, whose requests `proxy` forwards to `engine` and shows to `tracker`."""
