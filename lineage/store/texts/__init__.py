"""The texts in which a search looks for a substring: questions, and the names and comments of the graph's nodes.

`table` keeps each once, under a number that rises. `index` finds them by their letters.
"""
