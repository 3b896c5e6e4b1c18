"""Seeded values for the inputs that a request needs, which follow what the graph demands of them."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from graphtool.diagnostics import GraphError, OpError
from graphtool.graph.function import ARGUMENT
from graphtool.graph.graph import ElementLike, Graph
from graphtool.graph.node import Node, Output
from graphtool.ops import traits
from graphtool.ops.facts import Fact
from graphtool.runtime.feeding.feeds import StaticShapes
from graphtool.runtime.feeding.fitting import Fitter, Sizes, usual_sizes
from graphtool.runtime.feeding.made_up_text import Texts, first_sizes, readers_of_text
from graphtool.runtime.feeding.uses import Use, uses
from graphtool.runtime.planning.pruning import Pruned
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array, to_bytes
from graphtool.tensors.dtypes import DType
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, compatible, merge

_OPEN = traits.NEEDS_FEED | traits.RECEIVES | {ARGUMENT}
# By what ops call their arguments. A size or a divisor must not be 0, and a position that is always there is 0.
_SIZES = frozenset({"dense_shape", "dims", "input_shape", "multiples", "output_shape", "shape", "size", "sparse_shape"})
_POSITIONS = frozenset({"a_indices", "begin", "input_indices", "segment_ids", "sp_indices", "sparse_indices"})


def random_feeds(
    graph: Graph,
    fetches: Iterable[ElementLike],
    fed: Iterable[ElementLike] = (),
    *,
    seed: int = 0,
    shapes: Mapping[Output, Shape] = {},
) -> dict[str, Array]:
    """Return a value, by tensor name, for each input that the fetches need beyond the `fed` tensors.

    Inputs are placeholders, and what iterators and queues give unless the fetches fill those. A placeholder with a
    default keeps it, and one for a resource or variant is left out. `shapes` adds to what the graph knows, also of the
    `fed` tensors. Open sizes are chosen so that the graph accepts them. A value follows from the seed, the tensor's
    name and what the graph demands, so two versions of a model are fed alike.
    """
    given = list(map(graph.output, fed))
    order, inputs = _step(graph, list(map(graph.element, fetches)), given)
    static = StaticShapes(graph)
    known = {
        x: merge(static.of(x), shapes.get(x)) if compatible(static.of(x), shapes.get(x)) else static.of(x)
        for x in inputs
    }
    known |= {x: shape for x in given if (shape := shapes.get(x)) is not None and None not in shape}
    first: dict[Output, Sizes] = {}
    for tensor in [each for each in inputs if each.dtype is dtypes.string]:
        for reader in readers_of_text(tensor):
            if reader.op in ("ParseExample", "ParseSequenceExample") and known[tensor] is None:
                known[tensor] = (None,)  # It takes only a batch.
            elif sizes := first_sizes(reader):
                known[Output(reader)], first[Output(reader)] = (None, None, sizes[2]), sizes
            elif reader.op == "DecodeRaw":
                is_batch = reader.inputs[0] == tensor and known[tensor]
                known[Output(reader)] = (*usual_sizes(known[tensor]), None) if is_batch else None
                first[Output(reader)] = (*usual_sizes(known[tensor] if is_batch else ()), 64)
    fitter = Fitter(graph, order, known, first)
    fitter.fit()
    maker, feeds = _Maker(fitter, order, seed), {}
    for tensor in inputs:
        try:
            feeds[tensor.name] = maker.value(tensor)
        except OpError as error:
            raise GraphError.of(error.diagnostics).at(tensor.node.location) from None
    return feeds


def _step(graph: Graph, elements: list[Node | Output], given: list[Output]) -> tuple[dict[Node, None], list[Output]]:
    """Return the nodes that will run, and the tensors to make up."""
    tensors = [item for item in elements if isinstance(item, Output)]
    targets = [item for item in elements if isinstance(item, Node)]
    nodes = Pruned(graph, given, tensors, targets).nodes
    takers = [node for node in nodes if node.op in traits.BATCH_TAKERS and node.find_signature()]
    filled = {tensor.node for node in nodes if node.op in traits.BATCH_GIVERS for tensor in node.inputs}
    taken = [x for node in takers if filled.isdisjoint(node.sources()[:1]) for x in node.outputs if x not in given]
    if taken:
        nodes = Pruned(graph, [*given, *taken], tensors, targets).nodes
        read = {*tensors, *(tensor for node in nodes for tensor in node.inputs)}
        taken = [tensor for tensor in taken if tensor in read]
    inputs = [*(Output(node) for node in nodes if node.op in _OPEN), *taken]
    return dict.fromkeys(nodes), [x for x in inputs if x.dtype.kind not in ("resource", "variant", "invalid")]


class _Maker:
    def __init__(self, fitter: Fitter, order: dict[Node, None], seed: int) -> None:
        self._fitter, self._order, self._seed = fitter, order, seed
        self._texts = Texts(partial(random_value, seed=seed), fitter.sizes)

    def value(self, tensor: Output) -> Array:
        dtype, sizes = tensor.dtype.base, self._fitter.sizes[tensor]
        value = random_value(tensor.name, dtype, sizes, self._seed)
        if dtype is dtypes.string:
            text = self._texts.text_for(tensor, tensor.name)
            check_allocation(sizes, max(len(text), 1))
            value.fill(text)
        elif dtype.is_integer and (span := self._span(tensor)) is not None:
            low, end = span[0], min(span[1], int(np.iinfo(dtype.numpy).max) + 1)
            value = np.asarray(_generator(tensor.name, self._seed).integers(low, end, sizes), dtype.numpy)
        return value

    def _span(self, tensor: Output) -> tuple[int, int] | None:
        """Return the range that suits every use of an integer. Where a use is not understood, 0 and 1 are safest."""
        found = [use for use in uses(tensor) if use.node in self._order or use.node.graph is not tensor.graph]
        roles = {use.role for use in found}
        if not roles.isdisjoint(_POSITIONS) or any(use.role == "indices" and "Sparse" in use.node.op for use in found):
            return 0, 1
        if not roles.isdisjoint(_SIZES) or any(_is_divisor(use) for use in found):
            return 1, 2
        counts = [self._choices(use) for use in found if use.node.op not in ("Equal", "NotEqual")]
        least = min(filter(None, counts), default=None)
        return None if least is None or (None in counts and least > 1) else (0, least)

    def _choices(self, use: Use) -> int | None:
        """Return how many rows or classes an index chooses from."""
        inputs = self._facts.get(use.node) if use.role in ("indices", "labels") else None
        if not inputs:
            return None
        op, first = use.node.op, inputs[0]
        dims, axis = first.handle[0].dims if first.handle else first.dims, use.node.attrs.get("batch_dims", 0)
        if op == "OneHot":
            return _positive(inputs[1])
        if op == "GatherV2":
            axis = None if inputs[2].value is None or inputs[2].value.size != 1 else inputs[2].integer()
        elif op == "SparseSoftmaxCrossEntropyWithLogits":
            axis = -1
        elif op not in ("Gather", "ResourceGather"):
            return None
        return dims[axis] if dims and axis is not None and -len(dims) <= axis < len(dims) else None

    @cached_property
    def _facts(self) -> dict[Node, Sequence[Fact]]:
        """The inputs of each node. One that runs at several places may get other shapes at each, and has none."""
        facts: dict[Node, Sequence[Fact]] = {}
        for each in self._fitter.executions(self._order, self._fitter.sizes):
            is_sound = each.node not in facts and each.node.find_signature() is not None
            facts[each.node] = (
                each.inputs if is_sound and len(each.inputs) == len(each.node.signature.input_dtypes) else ()
            )
        return facts


def _is_divisor(use: Use) -> bool:
    return use.slot == 1 and use.node.op in traits.BINARY and use.node.op.endswith(("Div", "Mod"))


def _positive(fact: Fact) -> int | None:
    number = None if fact.value is None or fact.value.size != 1 else fact.integer()
    return number if number is not None and number > 0 else None


def _generator(name: str, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(to_bytes(name))])


def random_value(name: str, dtype: DType, shape: Shape, seed: int = 0) -> Array:
    """Return a value that most models accept: integers may be indices or sizes, and a lone flag may start training."""
    sizes = usual_sizes(shape)
    check_allocation(sizes, max(dtype.numpy.itemsize, 4))
    generator = _generator(name, seed)
    if dtype is dtypes.string:
        return np.full(sizes, b"", object)
    if dtype.is_floating or dtype.is_complex:
        return np.asarray(generator.random(sizes, np.float32)).astype(dtype.numpy, copy=False)
    if not sizes:
        return np.array(dtype is not dtypes.bool_).astype(dtype.numpy)
    end = 256 if dtype.numpy == np.uint8 else 2
    return generator.integers(0, end, sizes, np.uint8).astype(dtype.numpy, copy=False)
