"""Running a Python function on placeholders, to get its graph."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from graphtool.authoring.basics import identity
from graphtool.authoring.conversion import as_tensor
from graphtool.authoring.emitting import reached
from graphtool.authoring.errors import BuildError
from graphtool.authoring.operators import TensorLike
from graphtool.authoring.specs import TensorSpec
from graphtool.authoring.structure import flatten, form_of, map_structure, values_for
from graphtool.authoring.symbolic import Operation, SymbolicTensor
from graphtool.authoring.tensors import Tensor
from graphtool.authoring.traced.effects import order_effects
from graphtool.authoring.traced.func_graph import FuncGraph, spec_fact
from graphtool.diagnostics import GraphError
from graphtool.graph.scopes import active_graph
from graphtool.ops.facts import Fact


def trace(
    graph: FuncGraph, python_function: Callable[[dict[str, Any]], Any], parameters: Mapping[str, Any]
) -> dict[str, Any]:
    """Fill `graph` by calling the function with its arguments by name. Each TensorSpec or Fact becomes a placeholder.

    Returns the parameters with the TensorSpec of each placeholder.
    """
    with graph.as_default():
        arguments = {name: _with_placeholders(graph, name, value) for name, value in parameters.items()}
        declared = set(map(id, graph.arguments))
        described = {
            name: map_structure(lambda x: TensorSpec.from_tensor(x, x.node.name) if id(x) in declared else x, value)
            for name, value in arguments.items()
        }
        before = {name: form_of(value, id, exact=True) for name, value in arguments.items()}
        result = python_function(arguments)
        for name, value in arguments.items():
            if form_of(value, id, exact=True) != before[name]:
                message = f"function {graph.name!r} should not modify its input argument {name!r}"
                hint = "the change would happen only while it is traced; change a copy"
                raise GraphError("mutated-argument", message, hint=hint)
        graph.structured_outputs = map_structure(lambda leaf: _as_output(graph, leaf), result)
    graph.outputs = [leaf for leaf in flatten(graph.structured_outputs) if leaf is not None]
    order_effects(graph)
    return described


def _with_placeholders(graph: FuncGraph, parameter: str, value: Any) -> Any:
    def declared(leaf: Any) -> Any:
        if not isinstance(leaf, TensorSpec | Fact):
            return leaf
        name = getattr(leaf, "name", None) or parameter
        legal = re.sub(r"[^A-Za-z0-9_./>-]", "_", name).lstrip("_/>-") or "argument"
        graph.arguments.append(graph.add_input(legal, leaf if isinstance(leaf, Fact) else spec_fact(leaf)))
        return graph.arguments[-1]

    return map_structure(declared, value)


def _as_output(graph: FuncGraph, leaf: Any) -> Tensor | None:
    if isinstance(leaf, Operation):
        graph.control_outputs.append(Operation.of(graph.node(leaf)))
        graph.imported.discard(leaf.node)
    if leaf is None or isinstance(leaf, Operation):
        return None
    try:
        return identity(as_tensor(leaf))
    except GraphError as error:
        if error.code != "bad-value":
            raise
        message = f"function {graph.name!r} returned a {type(leaf).__name__}, which cannot become a tensor"
        hint = "return tensors, numbers, strings, arrays or None, in any nesting of lists, tuples and dicts"
        raise BuildError("bad-value", message, hint=hint) from None


def fitted(value: Any, spec: TensorSpec, what: str) -> Tensor:
    """Return a value as a tensor that the spec describes. `what` names it in the error."""
    if spec.dtype.kind == "resource":
        value = getattr(value, "handle", value)
    try:
        tensor = as_tensor(value, spec.dtype)
    except GraphError as error:
        if error.code == "out-of-scope":
            raise
        raise BuildError(error.code, f"{what} does not match {spec}: {error.diagnostics[0].message}") from None
    if not spec.shape.is_compatible_with(tensor.shape):
        raise BuildError("shape-mismatch", f"{what} does not match {spec}: its shape is {tensor.shape}")
    return tensor


def fitted_leaves(value: Any, specs: Any, what: str) -> list[Tensor]:
    """Return the tensor for each TensorSpec in a structure. Its other leaves must recur in the value."""
    tensors = []
    try:
        pairs = list(zip(flatten(specs), values_for(specs, value), strict=True))
    except LookupError:
        raise BuildError("bad-argument", f"{what} must have the structure {specs!r}, but is {value!r}") from None
    for spec, leaf in pairs:
        if isinstance(spec, TensorSpec):
            tensors.append(fitted(leaf, spec, what))
        elif leaf is not spec and not (type(leaf) is type(spec) and not isinstance(leaf, TensorLike) and leaf == spec):
            raise BuildError("bad-argument", f"{what} was traced with the value {spec!r}, but is {leaf!r}")
    return tensors


def closure_of(graph: FuncGraph) -> list[tuple[Tensor, SymbolicTensor]]:
    """Return what a call from here passes besides the arguments, each with the placeholder that takes it."""
    caller, pairs = active_graph(), [(reached(outside), inside) for outside, inside in graph.captures]
    if isinstance(caller, FuncGraph):
        caller.note_call(graph)
    for key, (closure, specs, placeholders) in graph.deferred_captures.items():
        if isinstance(caller, FuncGraph):
            values = flatten(caller.capture_call_time_value(closure, specs, key))
        else:
            values = fitted_leaves(closure(), specs, f"a deferred capture of function {graph.name!r}")
        pairs += zip(values, flatten(placeholders))
    return pairs
