"""The process of the OpenLineage export."""

from gateway.serve import exports
from lineage.export.openlineage import OpenLineageSink

if __name__ == "__main__":
    exports.main("openlineage", lambda settings, _: OpenLineageSink(settings.openlineage, settings.engines))
