"""Inference that takes a tensor list to keep its length, and its elements to have one shape.

A graph does not promise that, so nothing that rewrites or refuses one may rest on it. It holds for the lists that
recurrent layers and `map_fn` make, and without it no size inside such a loop is known.
"""

from collections.abc import Sequence

from graphtool.graph.calls import call_sites
from graphtool.graph.node import Node
from graphtool.inference.transfer import Outcome, Transfer
from graphtool.opdefs.spec import Signature
from graphtool.ops.facts import Content, Fact
from graphtool.ops.traits import WHILES
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import Shape, compatible, merge


class UniformLists(Transfer):
    """A list's fact has a second `Content`, a vector as long as the list."""

    def _inferred(self, node: Node, signature: Signature, inputs: Sequence[Fact]) -> Outcome:
        outcome = super()._inferred(node, signature, inputs)
        if outcome.fault is not None or not outcome.facts or len(inputs) != len(signature.input_dtypes):
            return outcome
        if node.op in WHILES:
            return Outcome(self._filled(node, outcome.facts))
        return Outcome([_refined(node.op, inputs, outcome.facts[0]), *outcome.facts[1:]])

    def _filled(self, loop: Node, state: Sequence[Fact]) -> Sequence[Fact]:
        """Return a loop's results with each list as an iteration leaves it, and not as it may also be before any."""
        bodies = [site.function for site in call_sites(loop) if site.role == "body"]
        results = self._call(bodies[0], state) if bodies and any(map(_is_list, state)) else None
        if results is None or len(results) != len(state):
            return state
        return [after if _is_list(before) and _is_list(after) else before for before, after in zip(state, results)]


def _is_list(fact: Fact) -> bool:
    return fact.dtype is dtypes.variant and fact.handle is not None


def _refined(op: str, inputs: Sequence[Fact], result: Fact) -> Fact:
    if op == "TensorListStack" and result.dims and (length := _length(inputs[0])) is not None:
        return Fact((length, *result.dims[1:]), dtype=result.dtype)
    if op == "TensorListFromTensor" and (dims := inputs[0].dims):
        return _with_elements(result, dims[1:], dims[0])
    if op == "TensorListReserve" and (count := inputs[1].value) is not None and count.size == 1 and count >= 0:
        return _with_elements(result, None, int(count.item()))
    if op == "TensorListSetItem":
        return _with_elements(result, inputs[2].dims, _length(result))
    return result


def _length(items: Fact) -> int | None:
    dims = items.handle[1].dims if items.handle and len(items.handle) == 2 else None
    return dims[0] if dims else None


def _with_elements(items: Fact, shape: Shape, length: int | None) -> Fact:
    if not items.handle or not compatible(items.handle[0].dims, shape):
        return items
    dtype, dims = items.handle[0]
    handle = Content(dtype, merge(dims, shape)), Content(dtype, (length,))
    return Fact(items.dims, dtype=items.dtype, handle=handle[: 1 if length is None else 2])
