"""Finding the nodes that pick the largest values, where each runtime does something else with a NaN."""

from collections.abc import Iterator

import onnx_ir as ir

from graphtool.export.assembling import subgraphs

_PICKING = {"GlobalMaxPool", "MaxPool", "NonMaxSuppression", "TopK"}
# They can make a NaN or an infinity of modest numbers.
_PARTIAL = {"Acos", "Acosh", "Asin", "Atanh", "Exp", "Log", "Pow", "Reciprocal", "Sqrt"}
_DIVIDING = {"Div", "Mod"}
_CONSTANT, _FINITE, _ANY = range(3)


def picks_largest(graph: ir.Graph) -> bool:
    return any(node.op_type in _PICKING for node in ir.traversal.RecursiveGraphIterator(graph))


def picking_among_nans(graph: ir.Graph) -> list[ir.Node]:
    """Return the top-level nodes that are or hold one that may be given a NaN, though all inputs are finite."""
    kinds: dict[ir.Value | None, int] = dict.fromkeys(graph.inputs, _FINITE)

    def kind_of(node: ir.Node) -> int:
        return max((kinds.get(value, _CONSTANT) for value in node.inputs), default=_CONSTANT)

    def visit(node: ir.Node) -> Iterator[ir.Node]:
        kind = kind_of(node)
        if node.op_type in _PICKING and kind == _ANY:
            yield node
        for inner in subgraphs(node):
            if node.op_type == "Loop":  # Whatever one iteration makes, the next may be given.
                everything = list(ir.traversal.RecursiveGraphIterator(inner))
                is_partial = any(each.op_type in _PARTIAL | _DIVIDING for each in everything)
                kind = _ANY if is_partial else max(kind, _FINITE, *map(kind_of, everything))
                kinds.update(dict.fromkeys(inner.inputs, kind))
            for each in inner:
                yield from visit(each)
            kind = max(kind, *(kinds.get(value, _CONSTANT) for value in inner.outputs))
        if (node.op_type in _PARTIAL and kind) or (node.op_type in _DIVIDING and kinds.get(node.inputs[1])):
            kind = _ANY
        kinds.update(dict.fromkeys(node.outputs, _FINITE if node.op_type in ("Shape", "Size") else kind))

    return [node for node in graph if list(visit(node))]
