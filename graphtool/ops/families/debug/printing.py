"""Assertions, Print ops and the clock."""

import time

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import like_first, scalar
from graphtool.ops.context import KernelContext
from graphtool.ops.families.debug.rendering import first_elements
from graphtool.ops.families.state.handles import no_outputs
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array, to_text
from graphtool.tensors.shapes import format_shape


@kernel("Assert")
def assertion(condition: Array, data: list[Array], *, summarize: int) -> None:
    if condition.shape not in ((), (1,)):
        raise OpError(f"the condition must be a scalar, but has shape {format_shape(condition.shape)}")
    if not condition.item():
        raise OpError("assertion failed: " + " ".join(first_elements(tensor, summarize) for tensor in data))


@kernel("Print")
def print_and_pass(
    value: Array, data: list[Array], *, message: str, first_n: int, summarize: int, context: KernelContext
) -> Array:
    calls = context.node_state["calls"] = context.node_state.get("calls", 0) + 1
    if first_n < 0 or calls <= first_n:
        context.log(message + "".join(first_elements(tensor, summarize) for tensor in data))
    return value


@kernel("PrintV2")
def print_text(text: Array, *, context: KernelContext) -> None:
    """The op's `output_stream` is ignored: it can name a file."""
    context.log(" ".join(map(to_text, text.flat)))


@kernel("DebugIdentity", "DebugIdentityV2", "DebugIdentityV3")
def debug_identity(value: Array) -> Array:
    """The op's `debug_urls` are ignored: they name files and servers."""
    return value


@kernel("Timestamp")
def timestamp() -> float:
    return time.time()


shape_rule("Assert", "PrintV2")(no_outputs)
shape_rule("Print", "DebugIdentity", "DebugIdentityV2", "DebugIdentityV3")(like_first)
shape_rule("Timestamp")(scalar)
