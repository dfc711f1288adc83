"""Each statement as an OpenLineage run. `sink` posts the `events`, and `datasets` gives their inputs and outputs."""

from lineage.export.openlineage.sink import OpenLineageSink as OpenLineageSink
