"""The kernels of v2 control flow and calls. They need the executor, so they are not in the registry."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from graphtool.diagnostics import OpError, plural
from graphtool.opdefs.values import FunctionRef
from graphtool.ops.binding import grouped
from graphtool.ops.context import Ref
from graphtool.ops.registry import Implementation
from graphtool.ops.traits import CALLS, CASES, IFS, WHILES
from graphtool.runtime.limits import running_step
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import format_shape

if TYPE_CHECKING:
    from graphtool.runtime.context import NodeContext

Types = tuple[DType, ...]


def to_bool(value: Array) -> bool:
    """Return the truth of a condition.

    A scalar is true unless it is zero or the empty string; any other tensor, unless it is empty.
    """
    return bool(value) if value.ndim == 0 else value.size > 0


def _integer(value: Array, what: str) -> int:
    if value.ndim:
        raise OpError(f"{what} must be a scalar, but has shape {format_shape(value.shape)}")
    return int(value)


def call(inputs: list[Array], *, f: FunctionRef, Tin: Types, Tout: Types, context: NodeContext) -> Sequence[Array]:
    return context.callee(f, Tin, Tout).call(inputs)


def call_as_op(*inputs: Any, context: NodeContext) -> Any:
    signature = context.signature
    arguments = [item for group in inputs for item in (group if isinstance(group, list) else [group])]
    callee = context.callee(context.own_function, signature.input_dtypes, signature.output_dtypes)
    results = grouped(callee.call(arguments), signature.output_lengths)
    return results[0] if len(results) == 1 else results


def batch_function(
    inputs: list[Array],
    captured: list[Array],
    *,
    f: FunctionRef,
    Tin: Types,
    Tcaptured: Types,
    Tout: Types,
    context: NodeContext,
) -> Sequence[Array]:
    """Call the function directly: one request is a batch of its own."""
    return context.callee(f, Tin + Tcaptured, Tout).call(inputs + captured)


def remote_call(
    _device: Array, inputs: list[Array], *, f: FunctionRef, Tin: Types, Tout: Types, context: NodeContext
) -> Sequence[Array]:
    """Call the function here. The target is a device pin, and ignored like any other."""
    return context.callee(f, Tin, Tout).call(inputs)


def if_(
    condition: Array,
    inputs: list[Array],
    *,
    then_branch: FunctionRef,
    else_branch: FunctionRef,
    Tin: Types,
    Tout: Types,
    context: NodeContext,
) -> Sequence[Array]:
    return context.callee(then_branch if to_bool(condition) else else_branch, Tin, Tout).call(inputs)


def case(
    index: Array, inputs: list[Array], *, branches: Sequence[FunctionRef], Tin: Types, Tout: Types, context: NodeContext
) -> Sequence[Array]:
    taken = _integer(index, "branch_index")
    return context.callee(branches[taken if 0 <= taken < len(branches) else -1], Tin, Tout).call(inputs)


def while_(
    state: Sequence[Array], *, cond: FunctionRef, body: FunctionRef, T: Types, context: NodeContext
) -> Sequence[Array]:
    running = running_step.get()
    test, advance = context.callee(cond, T), context.callee(body, T, T)
    if len(test.result_dtypes) != 1:
        raise OpError(f"condition {cond.name!r} must give one result, not {plural(len(test.result_dtypes), 'result')}")
    running.enter_call(body.name)
    while to_bool(test.program.run(*state)[0]):
        running.count_iteration()
        state = advance.program.run(*state)
    running.depth -= 1
    return state


def for_(
    start: Array,
    limit: Array,
    delta: Array,
    state: Sequence[Array],
    *,
    body: FunctionRef,
    T: Types,
    context: NodeContext,
) -> Sequence[Array]:
    first, end, stride = _integer(start, "start"), _integer(limit, "limit"), _integer(delta, "delta")
    if first != end and (end - first) * stride <= 0:
        raise OpError(f"invalid start/limit/delta: {first} {end} {stride}")
    advance = context.callee(body, (dtypes.int32, *T), T)
    for index in range(first, end, stride or 1):
        running_step.get().count_iteration()
        state = advance.call([np.array(index, np.int32), *state])
    return state


def ref_select(index: Array, refs: list[Ref]) -> Ref:
    chosen = _integer(index, "the index")
    if not 0 <= chosen < len(refs):
        raise OpError(f"index must be in the range [0, {len(refs)}) but got {chosen}")
    return refs[chosen]


def fake_param(*, dtype: DType) -> Array:
    """Stands in for what only the other branch of an If computes; nothing reads it."""
    return np.zeros((), dtype.numpy)


def device_index(*, device_names: Sequence[str]) -> int:
    return device_names.index("CPU") if "CPU" in device_names else len(device_names)


KERNELS: dict[str, Implementation] = {
    **dict.fromkeys(CALLS, call),
    **dict.fromkeys(IFS, if_),
    **dict.fromkeys(CASES, case),
    **dict.fromkeys(WHILES, while_),
    "BatchFunction": batch_function,
    "DeviceIndex": device_index,
    "FakeParam": fake_param,
    "For": for_,
    "RefSelect": ref_select,
    "RemoteCall": remote_call,
    "ToBool": to_bool,
}
