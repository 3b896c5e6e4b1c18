"""Merging nodes that compute the same."""

import hashlib
from collections.abc import Hashable

from graphtool.graph.node import Node, Output
from graphtool.inference.hints import HINTS
from graphtool.opdefs.attrs import Attrs
from graphtool.rewrite.rules import Reroute, rule
from graphtool.rewrite.walk import Walk


class _Seen:
    def __init__(self) -> None:
        self.nodes: dict[Hashable, Node] = {}
        self._digests: dict[Attrs, bytes] = {}

    def digest(self, attrs: Attrs) -> bytes:
        """Return a digest that stands for the attrs, so that no second copy of the weights is held."""
        if attrs not in self._digests:
            self._digests[attrs] = hashlib.sha256(b"".join(attrs.without(HINTS).encoded())).digest()
        return self._digests[attrs]


@rule("merged duplicates")
def merge_duplicate(node: Node, walk: Walk) -> Reroute | None:
    """Merge a node into an earlier one that computes the same.

    Not placeholders, nor ops with state or randomness, nor readers of a ref, whose value changes over time.
    """
    if not walk.is_pure(node) or (not walk.is_plain(node) and any(tensor.dtype.is_ref for tensor in node.inputs)):
        return None
    seen, signature = walk.state(_Seen), node.signature
    key = node.op, seen.digest(signature.attrs), node.inputs, frozenset(node.control_inputs), node.device
    first = seen.nodes.setdefault(key, node)
    if first is node or node in walk.draft.kept or walk.is_effect(node):
        return None
    return Reroute({Output(node, port): Output(first, port) for port in range(len(signature.output_dtypes))}, [first])
