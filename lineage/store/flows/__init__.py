"""Which column held which other column's values, and when. Tags, audits and alerts rest on this.

The graph shows a pipeline under today's names, which is not enough to say what a table held last Tuesday. So `writer`
notes each copy, rename and emptying as a `model.Flow`, under the names and with the times that it had. `table` keeps
them, and `spread` follows a column's values along them.

`movements` says what one statement does with values. Held against a spread, that gives its `tags` and its `accesses`,
and `search` finds the statements that have any. `blind_spots` names those that could not be judged.
"""
