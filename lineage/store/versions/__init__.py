"""Versions of datasets, and the raw data that is in each.

`commits` picks out what committed statements wrote, and `assign` turns that into versions in each audience's
`history`. A read stores nothing here: `pins` finds its versions by time when its record is asked for.
"""
