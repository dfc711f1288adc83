"""Labels from an agent's own OpenTelemetry spans. Nothing here does I/O.

otlp, otlp_*    a request's bytes, as spans with their attributes
vocabularies    what one span says, in any of the three conventions for agents
questions       the user's question in a span's input
tree            a trace's spans put together, and the labels of a statement that was sent in one of them
"""
