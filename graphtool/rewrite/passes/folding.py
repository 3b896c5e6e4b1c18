"""Computing now what does not depend on a feed."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.matching.constants import SMALL_BYTES, constant_behind, declared_bytes, elements_of
from graphtool.ops.binding import KERNEL_FAILURES, apply_shape_rule, bind_kernel, keywords_of
from graphtool.ops.facts import Fact
from graphtool.ops.registry import find_kernel, find_shape_rule
from graphtool.ops.traits import CONSTANTS, IDENTITIES, SHAPE_READERS
from graphtool.ops.work import announcing_work
from graphtool.rewrite.budget import within_budget
from graphtool.rewrite.constants import constant_attrs
from graphtool.rewrite.rules import Become, Forward, Rule
from graphtool.rewrite.walk import Walk
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import current_tensor_limit, tensor_limit
from graphtool.tensors.shapes import element_count

_NEVER = CONSTANTS | IDENTITIES | {"Dequantize"}
_LARGE_FOLDS = 64  # All folds together may add this many times the limit.
_WORKING_BYTES = 2**30  # Intermediate values are held until the walk ends.
_COMPACT_ELEMENTS = 256
_MOST_OUTPUTS = 4096  # Each becomes a node.
_NODE_COST = 2**13  # As bytes of the budget, for the time that later passes give to a node that is added.


def fold_constants(limit: int) -> Rule:
    """Return the rule for one run. A result may take `limit` bytes, or as many as the constants that it is made of."""
    return Rule("folded constants", None, _Folder(limit).propose)


class _Folder:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._growth_left = _LARGE_FOLDS * max(limit, SMALL_BYTES)
        self._asked_for = _LARGE_FOLDS * max(limit - SMALL_BYTES, 0)
        self._work_left = _WORKING_BYTES + self._growth_left
        self._all_constants = cache(_constant_bytes)  # As they were when a fold first passed the limit.

    def propose(self, node: Node, walk: Walk) -> Become | Forward | None:
        """Propose constants in place of a node.

        Not ops with state or functions, nor one that fails, nor one that unpacks weights stored in fewer bits.
        """
        if node.op in _NEVER or not node.inputs or not walk.is_pure(node):
            return None
        if len(node.signature.output_dtypes) > _MOST_OUTPUTS:
            return None
        if (values := _from_shapes(node, walk)) is not None:
            waits = []
        elif (values := self._computed(node, walk)) is not None:
            waits = walk.waits_of(*node.inputs)
        else:
            return None
        types = node.signature.output_dtypes
        if len(values) == 1:
            return Become("Const", [], constant_attrs(values[0], types[0]), waits)
        waits += node.control_inputs
        return Forward([walk.constant(node, "folded", value, dtype, waits) for value, dtype in zip(values, types)])

    def _computed(self, node: Node, walk: Walk) -> list[Array] | None:
        stored = []
        for tensor, dtype in zip(node.inputs, node.signature.input_dtypes):
            if (value := constant_behind(tensor, walk.draft.fed)) is None or value.dtype is not dtype:
                return None
            stored.append(value)
        kernel = find_kernel(node.op)
        if kernel is None or "context" in keywords_of(kernel) or not node.signature.output_dtypes:
            return None
        inputs = [array for value in stored if (array := elements_of(value, self._limit)) is not None]
        if len(inputs) < len(stored) or _unpacks_weights(node, inputs):
            return None
        taken = sum(map(_bytes_of, {id(array): array for array in inputs}.values()))
        if taken > self._limit:  # Joining a constant to its own negation would double it, again and again.
            taken = min(taken, self._all_constants(node.graph))
        room = min(max(taken, min(self._limit, taken + self._growth_left)), self._work_left)

        def compute() -> Sequence[Array]:
            with tensor_limit(min(current_tensor_limit(), 16 * max(room, SMALL_BYTES))), np.errstate(all="ignore"):
                return announcing_work(bind_kernel(kernel, node.signature), node.signature)(*inputs)

        try:
            if (size := _expected_bytes(node, inputs)) > room:
                return None
            size += _NODE_COST * (len(node.signature.output_dtypes) - 1)
            values = within_budget(walk.draft, size, compute, extra_bytes=self._asked_for)
        except KERNEL_FAILURES:  # It is left to fail when, and if, it runs.
            return None
        if values is None:
            return None
        if (made := sum(map(_bytes_of, values))) > room:
            return None
        self._growth_left -= max(made - taken, 0)
        self._work_left -= made
        return list(values)


def _constant_bytes(graph: Graph) -> int:
    values = (node.attrs.of_kind("value", "tensor") for node in graph if node.op in CONSTANTS)
    return sum(min(declared_bytes(each), 8 * each.stored_bytes) + each.stored_bytes for each in values if each)


def _from_shapes(node: Node, walk: Walk) -> list[Array] | None:
    """Sizes that inference knows. The tensor that has them then need not be computed, so it must be plain."""
    source = node.inputs[0].node
    if not (node.op in SHAPE_READERS or source.op in SHAPE_READERS) or not walk.is_plain(node):
        return None
    values = [walk.inference.fact(Output(node, port)).value for port in range(len(node.signature.output_dtypes))]
    known = [value for value in values if value is not None]
    return known if known and len(known) == len(values) else None


def _unpacks_weights(node: Node, inputs: Sequence[Array]) -> bool:
    if node.op != "Cast" or inputs[0].size < _COMPACT_ELEMENTS:
        return False
    source, target = node.attrs["SrcT"], node.attrs["DstT"]
    return target is not dtypes.string and bool(source.size < target.size)


def _expected_bytes(node: Node, inputs: Sequence[Array]) -> int:
    """Broadcasting small inputs can ask for any amount, so the size is worked out before the value."""
    signature, shape_rule = node.signature, find_shape_rule(node.op)
    if shape_rule is None:
        return 0
    facts = [Fact(array.shape, dtype=dtype, value=array) for array, dtype in zip(inputs, signature.input_dtypes)]
    results = apply_shape_rule(shape_rule, signature, facts, node.graph.versions.producer)
    return sum((element_count(fact.dims) or 0) * (fact.dtype.size or 8) for fact in results)


def _bytes_of(array: Array) -> int:
    return array.nbytes + (sum(map(len, array.flat)) if array.dtype == object else 0)
