"""Branches and loops on tensors, as If and While nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphtool.authoring.applying import apply_op, raw_ops
from graphtool.authoring.basics import cast, identity
from graphtool.authoring.conversion import as_tensor, own_dtype
from graphtool.authoring.emitting import building_in, graph_for
from graphtool.authoring.errors import BuildError
from graphtool.authoring.scoping import control_dependencies
from graphtool.authoring.specs import TensorShape, TensorSpec
from graphtool.authoring.structure import Composite, flatten, form_of, map_structure, pack_as, values_for
from graphtool.authoring.symbolic import Operation, SymbolicTensor
from graphtool.authoring.tensors import Tensor
from graphtool.authoring.traced.concrete import with_results
from graphtool.authoring.traced.definitions import Defined
from graphtool.authoring.traced.func_graph import FuncGraph
from graphtool.authoring.traced.tracing import closure_of, fitted, trace
from graphtool.diagnostics import GraphError
from graphtool.graph.scopes import named
from graphtool.ops.facts import Fact
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import relax

_PREDICATE = TensorSpec([], dtypes.bool_)


def cond(pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any], name: str | None = None) -> Any:
    """Return `true_fn()` if the boolean scalar `pred` holds, else `false_fn()`.

    In a graph both are traced, and must return the same structure and dtypes; only the chosen one's ops run.
    """
    require_callable(true_fn=true_fn, false_fn=false_fn)
    graph = graph_for([pred])
    if graph is None:
        return true_fn() if fitted(pred, _PREDICATE, "pred") else false_fn()
    with building_in(graph), named(graph, name or "cond") as scope:
        pred = fitted(pred, _PREDICATE, "pred")
        branches = then, otherwise = FuncGraph(f"{scope}true"), FuncGraph(f"{scope}false")
        trace(then, lambda _: map_structure(_waiting_for, true_fn()), {})
        trace(otherwise, lambda _: map_structure(_waiting_for, false_fn()), {})
        results = [map_structure(lambda x: None if x is None else x.dtype, b.structured_outputs) for b in branches]
        if form_of(results[0], str) != form_of(results[1], str):
            message = "true_fn and false_fn must return the same structure and dtypes, but return {} and {}"
            raise BuildError("type-mismatch", message.format(*results))
        captured, placeholders = _shared_closure(branches)
        first, second = (Defined(branch, own, branch.outputs) for branch, own in zip(branches, placeholders))
        outputs = apply_op(
            "If" if first.is_stateful or second.is_stateful else "StatelessIf",
            scope,
            cond=pred,
            input=captured,
            Tout=[output.dtype for output in then.outputs],
            then_branch=first,
            else_branch=second,
            output_shapes=[relax(a.shape.dims, b.shape.dims) for a, b in zip(then.outputs, otherwise.outputs)],
        )
        return outputs if isinstance(outputs, Operation) else with_results(then, outputs)


def _waiting_for(result: Any) -> Any:
    """Turn a branch's operation into a tensor, so that there is something to fetch."""
    if not isinstance(result, Operation):
        return result
    with control_dependencies([result]):
        return identity(True)


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    *,
    maximum_iterations: Any = None,
    name: str | None = None,
) -> Any:
    """Repeat `loop_vars = body(*loop_vars)` while `cond(*loop_vars)` holds, and return the last values.

    They may be nested, and hold TensorArrays. Each keeps its dtype and, in a graph, its shape or else the looser one
    that `shape_invariants` gives it. `parallel_iterations` matters only to TensorFlow.
    """
    require_callable(cond=cond, body=body)
    if not isinstance(loop_vars, list | tuple) or not loop_vars:
        raise BuildError("bad-argument", f"loop_vars must be a list or tuple of one or more values, not {loop_vars!r}")
    if maximum_iterations is not None:
        return while_loop(
            lambda count, state: (count < cast(maximum_iterations, dtypes.int64)) & cond(*state),
            lambda count, state: (count + 1, _next_state(body, state)),
            (np.int64(0), loop_vars),
            None if shape_invariants is None else (TensorShape([]), shape_invariants),
            parallel_iterations,
            name=name,
        )[1]
    graph = graph_for(flatten(loop_vars))
    with building_in(graph), named(graph, name or "while") as scope:
        state = map_structure(as_tensor, loop_vars)
        if graph is not None:
            return _add_loop(cond, body, state, shape_invariants, parallel_iterations, scope)
    while fitted(cond(*state), _PREDICATE, "the result of cond"):
        state = _next_state(body, state)
    return state


def _next_state(body: Callable[..., Any], state: Any) -> Any:
    result = body(*state)
    if len(state) == 1 and not (isinstance(result, list | tuple) and form_of(result) == form_of(state)):
        result = [result]
    if form_of(result) != form_of(state):
        message = f"the body must return the structure of loop_vars, {state!r}, but returns {result!r}"
        raise BuildError("bad-argument", message)
    tensors = []
    for index, (before, after) in enumerate(zip(flatten(state), flatten(result))):
        if (found := own_dtype(after)) not in (None, before.dtype.base):
            message = f"loop variable {index} enters the loop as {before.dtype}, but is {found} after one iteration"
            raise BuildError("type-mismatch", message)
        tensors.append(as_tensor(after, before.dtype.base))
    # The body's TensorArrays know more of their elements than those that entered.
    return pack_as(state, tensors) if hasattr(state, "_fields") else type(state)(pack_as(result, tensors))


def _add_loop(
    cond: Callable[..., Any], body: Callable[..., Any], state: Any, invariants: Any, parallel: int, scope: str
) -> Any:
    entering = flatten(state)
    facts = [
        Fact(shape.dims, dtype=tensor.dtype.base, handle=tensor.fact.handle)
        for tensor, shape in zip(entering, _invariant_shapes(state, invariants))
    ]
    test, step, parameters = FuncGraph(f"{scope}cond"), FuncGraph(f"{scope}body"), {"state": pack_as(state, facts)}
    trace(test, lambda given: fitted(cond(*given["state"]), _PREDICATE, "the result of cond"), parameters)
    trace(step, lambda given: _next_state(body, given["state"]), parameters)
    for index, (fact, *tensors) in enumerate(zip(facts, entering, step.outputs)):
        for tensor, when in zip(tensors, ("on entry", "after one iteration")):
            if relax(fact.dims, tensor.shape.dims) != fact.dims:
                message = (
                    f"loop variable {index} must keep shape {TensorShape(fact.dims)}, but has {tensor.shape} {when}"
                )
                raise GraphError("shape-mismatch", message, hint="allow that with shape_invariants, or use set_shape")
    captured, (in_test, in_step) = _shared_closure([test, step])
    tested = Defined(test, [*test.arguments, *in_test], test.outputs)
    stepped = Defined(step, [*step.arguments, *in_step], [*step.outputs, *in_step])
    outputs = (raw_ops.While if tested.is_stateful or stepped.is_stateful else raw_ops.StatelessWhile)(
        input=[*entering, *captured],
        cond=tested,
        body=stepped,
        output_shapes=[tensor.shape for tensor in (*step.arguments, *captured)],
        parallel_iterations=parallel,
        name=scope,
    )
    return with_results(step, outputs)


def _invariant_shapes(state: Any, invariants: Any) -> list[TensorShape]:
    if invariants is None:
        return [tensor.shape for tensor in flatten(state)]
    variables = flatten(state, whole=Composite)
    try:
        given = list(values_for(state, invariants, whole=Composite))
    except LookupError:
        raise BuildError("bad-argument", f"shape_invariants must have the structure of {state!r}") from None
    shapes = []
    for variable, shape in zip(variables, given):
        if isinstance(variable, Composite):
            shapes += [tensor.shape for tensor in variable.components()]
        else:
            shapes.append(TensorShape(getattr(shape, "shape", shape)))
    return shapes


def _shared_closure(graphs: Sequence[FuncGraph]) -> tuple[list[Tensor], list[list[SymbolicTensor]]]:
    """Return all that any of the graphs captures, and each graph's placeholders for all of it."""
    closures = [closure_of(graph) for graph in graphs]
    captured = {id(outside): outside for closure in closures for outside, _ in closure}
    placeholders = []
    for graph, closure in zip(graphs, closures):
        own = {id(outside): inside for outside, inside in closure}
        placeholders.append(
            [
                own[key] if key in own else graph.add_input("unused", x.fact.without_value())
                for key, x in captured.items()
            ]
        )
    return list(captured.values()), placeholders


def require_callable(**functions: Any) -> None:
    for name, value in functions.items():
        if not callable(value):
            raise BuildError("bad-argument", f"{name} must be callable, but is {value!r}", hint="wrap it in a lambda")
