"""Row provenance for PostgreSQL: triggers note which rows change under a stamp, and the gateway learns whose it is.

`script` and `admin` install the triggers. `watcher` finds the databases that have them, and tells the relay through
`databases`. `service` answers lookups: it reads `changes` in the user's database, orders them with `history`, and
asks the store for the statement behind each stamp. The relay process loads `databases` alone.
"""
