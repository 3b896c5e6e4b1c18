"""Which code runs each node."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from graphtool.graph.effects import is_pure
from graphtool.graph.node import Node
from graphtool.opdefs.attrs import Attrs
from graphtool.ops.binding import bind_kernel, keywords_of
from graphtool.ops.context import KernelContext
from graphtool.ops.families.basic import identities, sources
from graphtool.ops.registry import Implementation, find_kernel
from graphtool.ops.traits import MERGES, NEEDS_FEED, SWITCHES, V1_CONTROL_FLOW
from graphtool.ops.work import announcing_work
from graphtool.runtime import functional
from graphtool.runtime.planning.steps import Operation

Bound = tuple[Callable[..., Sequence[Any]], Operation]

_HANDING_ON = V1_CONTROL_FLOW - SWITCHES - MERGES
_DOING_NOTHING = (identities.identity, identities.no_op, sources.placeholder_with_default)


def can_run(op: str) -> bool:
    """Whether the executor runs nodes of this registered op."""
    return op in V1_CONTROL_FLOW or op in NEEDS_FEED or _kernel_of_op(op) is not None


def _kernel_of_op(op: str) -> Implementation | None:
    return functional.KERNELS.get(op) or find_kernel(op)


def kernel_of(node: Node) -> Implementation | None:
    return functional.call_as_op if node.op in node.graph.library else _kernel_of_op(node.op)


def is_identity(node: Node) -> bool:
    """Whether a node's outputs are simply its inputs."""
    return node.op in _HANDING_ON or kernel_of(node) in _DOING_NOTHING


def is_built_in(node: Node) -> bool:
    """Whether a node's kernel, if it has one, is not one that the user registered."""
    return getattr(kernel_of(node) or kernel_of, "__module__", "").startswith("graphtool.")


def is_constant(node: Node) -> bool:
    return kernel_of(node) is sources.constant


@cache
def _needs_context(kernel: Implementation) -> bool:
    return "context" in keywords_of(kernel)


class Kernels:
    """Binds kernels to nodes, once for all the nodes that share an op and attrs."""

    def __init__(self, context_of: Callable[[Node], KernelContext]) -> None:
        self._context_of = context_of
        self._shared: dict[tuple[str, Attrs], Bound] = {}

    def bind(self, node: Node) -> Bound:
        bound = self._shared.get((node.op, node.attrs))
        if bound is None:
            kernel, signature = kernel_of(node), node.signature
            assert kernel is not None  # The checks before compiling have seen to that.
            context = self._context_of(node) if _needs_context(kernel) else None
            operation = Operation(signature, context is None and is_pure(signature), is_built_in(node))
            bound = announcing_work(bind_kernel(kernel, signature, context), signature), operation
            if context is None:
                self._shared[node.op, node.attrs] = bound
        return bound
