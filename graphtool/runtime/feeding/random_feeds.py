"""Seeded values for the placeholders that a request needs."""

import zlib
from collections.abc import Iterable, Mapping

import numpy as np

from graphtool.diagnostics import GraphError, OpError
from graphtool.graph.graph import ElementLike, Graph
from graphtool.graph.node import Node, Output
from graphtool.ops.traits import NEEDS_FEED
from graphtool.runtime.feeding.example_feeds import example_parsers, required_features
from graphtool.runtime.feeding.examples import serialized_example
from graphtool.runtime.feeding.feeds import StaticShapes
from graphtool.runtime.planning.pruning import Pruned
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array, to_bytes
from graphtool.tensors.dtypes import DType
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, compatible, merge

# An unknown size after the batch axis: enough for an image to survive five halvings twice over.
_UNKNOWN_SIZE = 64


def random_feeds(
    graph: Graph,
    fetches: Iterable[ElementLike],
    fed: Iterable[ElementLike] = (),
    *,
    seed: int = 0,
    shapes: Mapping[Output, Shape] = {},
) -> dict[str, Array]:
    """Return a value, by tensor name, for each placeholder that the fetches need beyond the `fed` tensors.

    A value depends only on the seed and the tensor's name, dtype and shape, so two graphs are fed alike. `shapes` adds
    to what the graph knows. A placeholder with a default keeps it, and one for a resource or variant is left out.
    One that the model parses gets tf.Example records with the features that it requires.
    """
    elements = list(map(graph.element, fetches))
    tensors = [item for item in elements if isinstance(item, Output)]
    nodes = [item for item in elements if isinstance(item, Node)]
    static = StaticShapes(graph)
    feeds = {}
    for node in Pruned(graph, list(map(graph.output, fed)), tensors, nodes).nodes:
        output = Output(node)
        if node.op in NEEDS_FEED and output.dtype.kind not in ("resource", "variant", "invalid"):
            shape, stated = static.of(output), shapes.get(output)
            shape = merge(shape, stated) if compatible(shape, stated) else shape
            try:
                parsers = example_parsers(output) if output.dtype is dtypes.string else []
                feeds[output.name] = (
                    _random_examples(parsers, shape, seed)
                    if parsers
                    else random_value(output.name, output.dtype, shape, seed)
                )
            except OpError as error:
                raise GraphError.of(error.diagnostics).at(node.location) from None
    return feeds


def _random_examples(parsers: list[Node], shape: Shape, seed: int) -> Array:
    if shape is None and any(parser.op == "ParseExample" for parser in parsers):
        shape = (1,)  # It takes only a batch.
    features = {
        key: random_value(key, dtype, (length,), seed).tolist()
        for parser in parsers
        for key, dtype, length in required_features(parser)
    }
    records = random_value("", dtypes.string, shape)
    records.fill(serialized_example(features))
    return records


def random_value(name: str, dtype: DType, shape: Shape, seed: int = 0) -> Array:
    """Return a value that most models accept: integers may be indices or sizes, and a lone flag may start training."""
    sizes = tuple([(_UNKNOWN_SIZE if axis else 1) if size is None else size for axis, size in enumerate(shape or ())])
    check_allocation(sizes, max(dtype.numpy.itemsize, 4))
    generator = np.random.default_rng([seed, zlib.crc32(to_bytes(name))])
    if dtype is dtypes.string:
        return np.full(sizes, b"", object)
    if dtype.is_floating or dtype.is_complex:
        return np.asarray(generator.random(sizes, np.float32)).astype(dtype.numpy, copy=False)
    if not sizes:
        return np.array(dtype is not dtypes.bool_).astype(dtype.numpy)
    end = 256 if dtype.numpy == np.uint8 else 2
    return generator.integers(0, end, sizes, np.uint8).astype(dtype.numpy, copy=False)
