"""Erases one person's questions, notes and SQL literals, and keeps their lineage.

`eraser` goes through the steps. `marks` notes the erasure first, so that whatever arrives later is erased on its way
in. `scope` then finds what is stored, and `statements`, `questions`, `spans` and `sessions` each erase one kind of it.
"""
