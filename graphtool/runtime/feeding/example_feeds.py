"""Seeded tf.Example records, for an input that the model parses: it refuses one that lacks a required feature."""

from collections.abc import Iterator

from graphtool.graph.calls import call_sites
from graphtool.graph.node import Node, Output
from graphtool.graph.routing import output_beyond
from graphtool.ops.traits import EXAMPLE_PARSERS, SAME_ELEMENTS
from graphtool.runtime.feeding.examples import parsed_features
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import element_count


def example_parsers(tensor: Output) -> list[Node]:
    """Return the nodes that parse this tensor as Examples, also in the functions that it is passed to."""
    parsers, holders, seen = [], [tensor], {tensor}
    for holder in holders:  # It grows while it is read.
        for _, port, reader, slot in holder.graph.out_edges(holder.node):
            if port != holder.port:
                continue
            if reader.op in EXAMPLE_PARSERS and slot == 0 and reader.find_signature():
                parsers.append(reader)
            onward = [each for each in _passed_to(reader, slot) if each not in seen]
            seen.update(onward)
            holders += onward
    return parsers


def _passed_to(reader: Node, slot: int) -> list[Output]:
    if passed := output_beyond(reader, slot, SAME_ELEMENTS):
        return [passed]
    library, arguments = reader.graph.library, []
    for site in call_sites(reader):
        if slot in site.slots and site.function.name in library:
            index = site.first_argument + site.slots.index(slot)
            arguments += library[site.function.name].arguments[index : index + 1]
    return [*map(Output, arguments)]


def required_features(parser: Node) -> Iterator[tuple[str, DType, int]]:
    """Yield the key, dtype and length of each dense feature that has no default."""
    return (
        (key, dtype, element_count(shape) or 0)
        for key, dtype, shape, is_required in parsed_features(parser)
        if is_required
    )
