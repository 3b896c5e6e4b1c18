"""Stopping a step at the first node that makes a NaN or an infinity."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from graphtool.diagnostics import OpError, plural
from graphtool.graph.calls import call_sites
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.model.names import label
from graphtool.model.resources import with_callees
from graphtool.ops.context import Ref
from graphtool.runtime.limits import running_step
from graphtool.runtime.planning.compiler import Request
from graphtool.runtime.planning.pruning import Pruned
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array

Call = Callable[..., Sequence[Any]]
_SHOWN = 6


class _Health(IntEnum):
    FINITE = 0
    INFINITE = 1
    NAN = 2


class NumericsCheck:
    """Wraps kernels. A node is at fault if what it gives or stores is worse than all that it reads.

    So a mask of -inf, or a NaN that marks a missing value, passes for as long as it does no harm.
    """

    def __init__(self) -> None:
        self._carriers: dict[str, None] = {}  # Where a NaN has come in from state or text since the last verdict.

    def checked(self, node: Node, call: Call) -> Call:
        """Return the node's kernel with the check around it. A call is checked by the nodes inside."""
        signature = node.signature
        types = (*signature.input_dtypes, *signature.output_dtypes)
        if node.op == "Const" or call_sites(node) or not any(map(_may_hold_floats, types)):
            return call
        only_carries = not signature.input_dtypes or any(dtype.is_object for dtype in signature.input_dtypes)

        def checking(*inputs: Any) -> Sequence[Any]:
            before = list(map(_floats, inputs))
            results = call(*inputs)
            stored = [(f"variable {cell.name!r}", _floats(cell)) for cell in map(_cell, inputs) if cell is not None]
            given = [(f"output {port}", _floats(result)) for port, result in enumerate(results)]
            place, worst = max([*stored, *given], key=lambda pair: _health(pair[1]), default=("", None))
            if worst is None or not (health := _health(worst)):
                return results
            is_new = health > max(map(_health, before), default=_Health.FINITE)
            if is_new and (stored or not only_carries):
                raise _fault(node, place, worst, inputs, before)
            if health is _Health.NAN and (is_new or stored):
                cells = filter(None, map(_cell, (*inputs, *results)))
                self._carriers[next((f"variable {cell.name!r}" for cell in cells), f"node {label(node)!r}")] = None
            return results

        return checking

    def require_no_nan(
        self, graph: Graph, request: Request, feeds: Sequence[Array], results: Mapping[Any, Any]
    ) -> None:
        """Raise OpError for a NaN in a result. No node has made it, so it was in a feed or in the weights."""
        carriers, self._carriers = self._carriers, {}
        spoilt = next((tensor for tensor, value in results.items() if _health(_floats(value)) is _Health.NAN), None)
        if spoilt is None:
            return
        fed = [f"the feed {x.name!r}" for x, value in zip(request[0], feeds) if _health(_floats(value)) is _Health.NAN]
        sources = [*fed, *carriers, *_constants_with_nan(graph, request)]
        shown = ", ".join(sources[:_SHOWN]) + (f" and {len(sources) - _SHOWN:,} more" if sources[_SHOWN:] else "")
        message = f"it holds NaN, which no node made: it was already in {shown or 'what the step read'}"
        raise OpError(message, hint="mend the data or the weights", code="not-finite").at(spoilt.node.location)


def _may_hold_floats(dtype: dtypes.DType) -> bool:
    return dtype.is_floating or dtype.is_complex or dtype.kind == "resource"


def _cell(value: Any) -> Ref | None:
    """Return the variable behind a ref or a resource handle."""
    if isinstance(value, np.ndarray) and value.dtype == object and value.size == 1:
        value = value.item()
    return value if isinstance(value, Ref) else None


def _floats(value: Any) -> Array | None:
    """Return a tensor's or a variable's array, if it is of a type that has NaN."""
    if (cell := _cell(value)) is not None:
        value = cell.value
    if value is None or np.asarray(value).dtype.kind in "OSUbiu":
        return None
    return np.asarray(value)


def _health(array: Array | None) -> _Health:
    if array is None or np.isfinite(array).all():
        return _Health.FINITE
    return _Health.NAN if np.isnan(array).any() else _Health.INFINITE


def _fault(node: Node, place: str, array: Array, inputs: Sequence[Any], before: Sequence[Array | None]) -> OpError:
    is_nan = _health(array) is _Health.NAN
    bad = np.isnan(array) if is_nan else np.isinf(array)
    first = f", first at {[int(index) for index in np.unravel_index(bad.argmax(), bad.shape)]}" if bad.ndim else ""
    count = f"{np.count_nonzero(bad):,} of {plural(bad.size, 'element')}{first}"
    iterations = running_step.get().iterations
    when = f", after {plural(iterations, 'loop iteration')}" if iterations else ""
    ranges = [
        f"{tensor.name!r} {_range(np.asarray(value) if floats is None else floats)}"
        for tensor, value, floats in zip(node.inputs[:_SHOWN], inputs, before)
        if floats is not None or np.asarray(value).dtype.kind in "iu"
    ]
    message = f"it makes {'NaN' if is_nan else 'an infinity'} in {place} ({count}){when}; {'; '.join(ranges)}"
    return OpError(message, code="not-finite")


def _range(array: Array) -> str:
    if not array.size:
        return "is empty"
    sizes = np.abs(array) if array.dtype.kind == "c" else array.astype(np.float64)
    low, high, zeros = sizes.min(), sizes.max(), array.size - np.count_nonzero(array)
    verb = "has a magnitude" if array.dtype.kind == "c" else "is"
    if low == high:
        return f"{verb} {low:.6g}"
    return f"{verb} in [{low:.6g}, {high:.6g}]" + (f" with {plural(int(zeros), 'zero')}" if zeros else "")


def _constants_with_nan(graph: Graph, request: Request) -> Iterator[str]:
    for node in with_callees(graph, Pruned(graph, *request).nodes):
        holds_floats = node.op == "Const" and _may_hold_floats(Output(node).dtype)
        if holds_floats and _health(_floats(node.attrs["value"].array)) is _Health.NAN:
            yield f"the constant {label(node)!r}"
