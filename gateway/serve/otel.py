"""The process of the OpenTelemetry export."""

from gateway.serve import exports
from lineage.export.otel import OtelSink

if __name__ == "__main__":
    exports.main("otel", lambda settings, journal_id: OtelSink(settings.otel, settings.engines, journal_id))
