"""From Kafka's events to OpenMetadata's REST API.

`consumer` reads the topic and decides what to do with each message,
`writer` turns an `event` into entities and edges, `edges` merges them with what is there, and `api` makes the calls.
"""
