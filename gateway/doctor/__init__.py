"""Checks a configuration against the machine, the engines, the store and the receivers, and changes none of them.

Each module checks one of those, and yields `findings`. `examination` runs them all at once.
"""
