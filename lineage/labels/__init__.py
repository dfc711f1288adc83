"""Labels: what a client says about who sent a statement, and why. They are claims, never proof."""

from lineage.labels.claims import Claims, from_pairs
from lineage.labels.comments import from_comments, from_context
from lineage_client import label

__all__ = ["Claims", "from_comments", "from_context", "from_pairs", "label"]
