"""Seeded tf.Example records, for an input that the model parses: it refuses one that lacks a required feature."""

from collections.abc import Iterator

from graphtool.graph.node import Node, Output
from graphtool.ops.traits import EXAMPLE_PARSERS, SEQUENCE_PARSERS
from graphtool.runtime.feeding.examples import parsed_features
from graphtool.runtime.feeding.uses import uses
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import element_count


def example_parsers(tensor: Output) -> list[Node]:
    """Return the nodes that parse this tensor as Examples, also in the functions that it is passed to."""
    return [use.node for use in uses(tensor) if use.slot == 0 and use.node.op in EXAMPLE_PARSERS]


def sequence_parsers(tensor: Output) -> list[Node]:
    """Return the nodes that parse this tensor as SequenceExamples."""
    return [use.node for use in uses(tensor) if use.slot == 0 and use.node.op in SEQUENCE_PARSERS]


def required_features(parser: Node) -> Iterator[tuple[str, DType, int]]:
    """Yield the key, dtype and length of each dense feature that has no default."""
    return (
        (key, dtype, element_count(shape) or 0)
        for key, dtype, shape, is_required in parsed_features(parser)
        if is_required
    )
