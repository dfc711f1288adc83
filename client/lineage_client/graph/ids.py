"""The types of node, and the two parts of a node's id, `type:name`."""

CONSUMERS = ("dashboard", "model", "feature_view", "agent", "question", "test")
PUBLIC_TYPES = ("dataset", "derivation", "routine", "source", "entity", *CONSUMERS, "column")


def type_of(node: str) -> str:
    return node.partition(":")[0]


def name_of(node: str) -> str:
    return node.partition(":")[2]
