"""Who used the data that a write has corrected, and where it still lies.

`periods` says during which time a table held old data, and `readers` which statements read it then. `spread` follows
those that wrote it on, from table to table.
"""
