"""From a statement to its shape, with names resolved as they were when it ran. For use by one thread."""

from lineage.recording.resolver.resolution import Namespace, Resolved
from lineage.recording.resolver.resolver import Resolver
from lineage.recording.resolver.session import SessionCatalog

__all__ = ["Namespace", "Resolved", "Resolver", "SessionCatalog"]
