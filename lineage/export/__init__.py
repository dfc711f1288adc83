"""Lineage for other tools. A `follower` reads settled records from the store and hands them to one sink.

The sinks are `kafka`, `otel`, `openlineage` and `alerts`. `openmetadata` starts from Kafka's events instead.
`refusals` tells a record that a receiver will never take from an outage.
"""
