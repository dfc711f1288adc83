"""Resolves a text as the analysis does, but notes what each name stands for and what the engine would refuse.

`check` does this twice, before and after a migration, and compares. So a fault that is found both times counts for
nothing, and a rule here need not know all that the engine allows.

    observations    what is noted
    observe         the entry
    names           the resolver that notes names, and lists of columns that do not line up
    operands        the resolver that also notes types that do not go together
    type_rules      which types do

This file imports nothing, since the rest of the analysis imports `observations` and `operands`.
"""
