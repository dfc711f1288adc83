"""From Kafka's events to OpenMetadata's REST API.

`consumer` reads the topic and decides each message's fate, `writer` turns an `event` into entities and edges, `edges`
merges them with what is there, and `api` makes the calls.
"""
