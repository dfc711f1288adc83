"""`lineage.client.Client` is a released name. The class is in `lineage_client`."""

from lineage_client import Client

__all__ = ["Client"]
