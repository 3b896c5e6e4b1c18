"""Merging nodes that compute the same."""

import hashlib
from collections.abc import Hashable

from graphtool.graph.node import Node, Output
from graphtool.inference.hints import HINTS
from graphtool.opdefs.attrs import Attrs
from graphtool.proto.fields import Piece
from graphtool.rewrite.rules import Reroute, rule
from graphtool.rewrite.walk import Walk

_SAMPLED_BYTES = 256


class _Seen:
    def __init__(self) -> None:
        self.nodes: dict[Hashable, Node] = {}
        self._firsts: dict[Attrs, Attrs] = {}
        self._by_sample: dict[Hashable, Attrs] = {}
        self._by_digest: dict[bytes, Attrs] = {}
        self._digested: set[Attrs] = set()

    def first_equal(self, attrs: Attrs) -> Attrs:
        """Return the first attrs seen with this content. Weights are read whole only where their ends agree."""
        if attrs not in self._firsts:
            first = self._by_sample.setdefault(_sample(attrs), attrs)
            if first is not attrs:
                if first not in self._digested:
                    self._digested.add(first)
                    self._by_digest[_digest(first)] = first
                first = self._by_digest.setdefault(_digest(attrs), attrs)
            self._firsts[attrs] = first
        return self._firsts[attrs]


def _pieces(attrs: Attrs) -> list[Piece]:
    return [piece for name in sorted(attrs) if name != HINTS for piece in attrs.entries[name].pieces()]


def _sample(attrs: Attrs) -> Hashable:
    pieces = _pieces(attrs)
    return sum(map(len, pieces)), b"".join(piece[-_SAMPLED_BYTES:] for piece in pieces)[-_SAMPLED_BYTES:]


def _digest(attrs: Attrs) -> bytes:
    digest = hashlib.sha256()
    for piece in _pieces(attrs):
        digest.update(piece)
    return digest.digest()


@rule("merged duplicates")
def merge_duplicate(node: Node, walk: Walk) -> Reroute | None:
    """Merge a node into an earlier one that computes the same.

    Not placeholders, nor ops with state or randomness, nor readers of a ref, whose value changes over time.
    """
    if not walk.is_pure(node) or (not walk.is_plain(node) and any(tensor.dtype.is_ref for tensor in node.inputs)):
        return None
    seen, signature = walk.state(_Seen), node.signature
    key = node.op, seen.first_equal(signature.attrs), node.inputs, frozenset(node.control_inputs), node.device
    first = seen.nodes.setdefault(key, node)
    if first is node or node in walk.draft.kept or walk.is_effect(node):
        return None
    return Reroute({Output(node, port): Output(first, port) for port in range(len(signature.output_dtypes))}, [first])
