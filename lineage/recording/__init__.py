"""From the journal to the store: sessions, name resolution and outcomes.

recorder                the loop: read frames, write a batch, erase what the store now holds
interpreter             gives each frame to its engine's side, and accounts for every statement
postgres/, trino/       match statements with their replies, and follow transactions
resolution/             gives each statement its lineage, with the catalog as it was then
lookahead               finds the DDL that is still to come in the journal
long_transactions       lets go of the statements of a transaction that has too many to hold
rollbacks               goes on after the store has been replaced by an older copy
batch_builder, shapes   the executions of the next batch, and the values that they share
"""
