"""Lineage for other tools. A `follower` reads settled records from the store and hands them to one sink.

The sinks are `kafka`, `otel` and `openlineage`. `openmetadata` starts from Kafka's events instead of the store.
"""
