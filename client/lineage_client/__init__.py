"""Label an agent's SQL, and ask a lineage gateway about it. Only the standard library is needed."""

from lineage_client.client import Client
from lineage_client.contexts import Answer, context
from lineage_client.drivers import instrument, uninstrument
from lineage_client.errors import LineageError
from lineage_client.labels import label

__all__ = ["Answer", "Client", "LineageError", "context", "instrument", "label", "uninstrument"]
