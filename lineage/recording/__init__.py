"""From the journal to the store: sessions, name resolution and outcomes."""
