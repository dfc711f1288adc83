"""The process of the Kafka export."""

from gateway.serve import exports
from lineage.export.kafka import KafkaSink

if __name__ == "__main__":
    exports.main("kafka", lambda settings, _: KafkaSink(settings.kafka))
