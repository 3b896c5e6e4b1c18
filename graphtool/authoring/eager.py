"""Running one op at once, on the executor's kernels."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphtool import proto
from graphtool.authoring.errors import BuildError
from graphtool.authoring.tensors import EagerTensor
from graphtool.diagnostics import GraphToolError, OpError
from graphtool.graph.graph import Graph
from graphtool.graph.node import Output
from graphtool.opdefs.registry import GRAPH_VERSION
from graphtool.opdefs.spec import Signature
from graphtool.ops.binding import KERNEL_FAILURES, apply_shape_rule, bind_kernel, keywords_of
from graphtool.ops.registry import find_kernel, find_shape_rule
from graphtool.runtime.session import Session
from graphtool.tensors.arrays import Array

_KEPT_SESSIONS = 1024


@dataclass
class EagerState:
    """What lasts from one eager op to the next."""

    resources: dict[Hashable, Any] = field(default_factory=dict)
    sessions: dict[Hashable, Session] = field(default_factory=dict)  # A random op's holds the place in its stream.
    seed: int | None = None
    seeded_ops: int = 0


STATE = EagerState()


def run_op(
    signature: Signature, inputs: Sequence[EagerTensor], functions: Sequence[proto.FunctionDef] = ()
) -> list[EagerTensor]:
    """Return an op's outputs. `functions` are those that its attrs need."""
    op = signature.spec.name
    if any(dtype.is_ref for dtype in signature.output_dtypes):
        hint = "use graphtool.Variable, or build it within `with graph.as_default():`"
        raise BuildError("type-mismatch", f"op {op} gives a ref, which only a graph can hold", hint=hint)
    kernel, arrays = find_kernel(op), [tensor.array for tensor in inputs]
    if kernel is None or "context" in keywords_of(kernel):
        results = _run_in_session(signature, arrays, functions)
    else:
        try:
            with np.errstate(all="ignore"):
                results = bind_kernel(kernel, signature)(*arrays)
        except GraphToolError as error:
            raise error.of(found._replace(message=f"{op}: {found.message}") for found in error.diagnostics) from None
        except KERNEL_FAILURES as error:
            raise OpError(f"{op}: {error}") from error
    rule = find_shape_rule(op)
    if rule is not None and any(dtype.kind in ("resource", "variant") for dtype in signature.output_dtypes):
        with suppress(*KERNEL_FAILURES):  # Only the rule knows what a handle holds.
            facts = apply_shape_rule(rule, signature, [tensor.fact for tensor in inputs], GRAPH_VERSION)
            return [EagerTensor(array, fact.dtype, fact.handle) for array, fact in zip(results, facts)]
    return list(map(EagerTensor, results, signature.output_dtypes))


def _run_in_session(signature: Signature, arrays: Sequence[Array], functions: Sequence[proto.FunctionDef]) -> Any:
    """Run an op in a session of its own one-node graph, which gives its kernel state, files and functions."""
    op = signature.spec.name
    key = (op, *signature.attrs.encoded())
    is_reused = not any(dtype.kind == "resource" for dtype in signature.output_dtypes)  # Each table is a new one.
    session = STATE.sessions.pop(key, None) or _session_for(signature, functions)
    if is_reused:
        STATE.sessions[key] = session
        if len(STATE.sessions) > _KEPT_SESSIONS:
            del STATE.sessions[next(iter(STATE.sessions))]
    node = session.graph[op]
    return session.run([node, node.outputs], dict(zip(node.inputs, arrays)))[1]


def _session_for(signature: Signature, functions: Sequence[proto.FunctionDef]) -> Session:
    graph = Graph()
    for definition in functions:
        graph.library.put(definition)
    inputs = [
        Output(graph.add_node(f"input_{slot}", "Placeholder", attrs={"dtype": dtype}))
        for slot, dtype in enumerate(signature.input_dtypes)
    ]
    graph.add_node(signature.spec.name, signature.spec.name, inputs, signature.attrs)
    # The caller named this very op, so it may reach files; a function could hold an imported graph.
    return Session(graph, resources=STATE.resources, allow_io=not functions, max_iterations=0)
