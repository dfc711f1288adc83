"""Row provenance for PostgreSQL: triggers note which rows change under a stamp, and the gateway learns whose it is.

`script` and `admin` install the triggers. `watcher` finds the databases that have them, and tells the relay through
`databases`. `service` answers lookups: its `reader` fetches a row's changes from the user's database, `history` puts
them in order, and `fields` asks the store for the statement behind each stamp.
The relay process loads only `databases` and `logins`, through which a login has its database checked.
"""
