"""Building any registered op from its OpDef."""

from __future__ import annotations

import inspect
import keyword
import zlib
from collections import namedtuple
from collections.abc import Callable
from functools import cache
from typing import Any

from graphtool.authoring import eager
from graphtool.authoring.arguments import PYTHON_NAMES, Arguments
from graphtool.authoring.emitting import Emitted, building_in, emit, graph_for
from graphtool.authoring.errors import BuildError, RemovedOpError
from graphtool.diagnostics import GraphError, did_you_mean
from graphtool.graph.default import get_default_graph
from graphtool.graph.graph import Graph
from graphtool.graph.scopes import current_scope, scoped, scoped_name
from graphtool.opdefs.registry import GRAPH_VERSION, find_op, op_names
from graphtool.opdefs.spec import OpSpec, Signature
from graphtool.ops.binding import grouped

# Where the functions in TensorFlow's `raw_ops` have another default than the OpDef.
_PYTHON_DEFAULTS: dict[str, dict[str, Any]] = {
    "SdcaOptimizer": {"adaptative": True},
    "SdcaOptimizerV2": {"adaptive": True},
}


def apply_op(op_type_name: str, /, name: str | None = None, **keywords: Any) -> Any:
    """Add an op to the graph at hand or, outside any graph, run it. Inputs and attrs go by keyword.

    Type and length attrs are inferred from the inputs, and None selects an attr's default. A trailing `_` escapes a
    reserved word. Returns one item per output arg, a list for a list arg: a lone item bare, several as a named tuple,
    and with none the Operation. Raises GraphError for any mistake, a shape's included, and then adds nothing.

    >>> import graphtool
    >>> graphtool.apply_op("TopKV2", input=[3, 9, 4], k=2).indices.numpy().tolist()
    [1, 2]
    """
    graph = graph_for(keywords.values())
    if graph is None and op_type_name.startswith("Placeholder"):
        graph = get_default_graph()
    spec = _available_spec(op_type_name, graph)
    with building_in(graph):
        full_name = scoped_name(graph, name or op_type_name.lstrip("_"))
        with scoped(graph, name=full_name):
            arguments = Arguments(spec, keywords)
        _add_implied_attrs(arguments, graph, full_name)
        signature = arguments.signature()
        return _result(signature, emit(signature, arguments.inputs, full_name, arguments.functions))


def _available_spec(op: str, graph: Graph | None) -> OpSpec:
    spec = find_op(op) if graph is None else graph.library.find_spec(op)
    if spec is None:
        raise GraphError("unknown-op", f"Op type not registered {op!r}", hint=did_you_mean(op, op_names()))
    producer = GRAPH_VERSION if graph is None else graph.versions.producer
    if spec.is_retired:
        raise RemovedOpError("removed-op", f"Op type not registered {op!r}: only older TensorFlow releases have it")
    if spec.removed_in is not None and producer >= spec.removed_in:
        since = f"it has been removed in version {spec.removed_in}"
        message = f"Op {op} is not available in GraphDef version {producer}: {since}"
        raise RemovedOpError("removed-op", message)
    return spec


def _add_implied_attrs(arguments: Arguments, graph: Graph | None, name: str) -> None:
    """Fill in what the caller left to the scope and to the graph's seed."""
    attrs, spec = arguments.attrs, arguments.spec
    if "container" in spec.attr_kinds and not attrs.get("container") and (container := current_scope(graph).container):
        attrs["container"] = container
    seed = eager.STATE.seed if graph is None else graph.seed
    if seed is None or "seed2" not in spec.attr_kinds or attrs.get("seed") or attrs.get("seed2"):
        return
    if graph is None:
        eager.STATE.seeded_ops += 1
    place = f"{eager.STATE.seeded_ops}" if graph is None else f"{getattr(graph, 'stream', '')}/{name}"
    attrs["seed"], attrs["seed2"] = seed, zlib.crc32(place.encode()) % (2**31 - 2) + 1  # Two zeros mean "unseeded".


def _result(signature: Signature, emitted: Emitted) -> Any:
    items = grouped(emitted.outputs, signature.output_lengths)
    if not items or (signature.spec.is_stateful and signature.output_lengths == (0,)):
        return emitted.operation
    return items[0] if len(items) == 1 else _result_class(signature.spec)(*items)


@cache
def _result_class(spec: OpSpec) -> Callable[..., Any]:
    return namedtuple(
        spec.name if spec.name.isidentifier() else "Result", [arg.name for arg in spec.outputs], rename=True
    )


class RawOps:
    """Every registered op as a function: `raw_ops.MatMul(a=x, b=y)` is `apply_op("MatMul", a=x, b=y)`."""

    def __getattr__(self, op: str) -> Callable[..., Any]:
        spec = find_op(op)
        if spec is None:
            guess = did_you_mean(op, op_names())
            raise AttributeError(f"Op type not registered {op!r}" + (f"; {guess}" if guess else ""))
        return _op_function(spec)

    def __dir__(self) -> list[str]:
        return op_names()


@cache
def _op_function(spec: OpSpec) -> Callable[..., Any]:
    def build(*positional: Any, **keywords: Any) -> Any:
        if positional:
            example = ", ".join(f"{name}=..." for name in _parameters(spec).parameters)
            hint = f"write {spec.name}({example})"
            raise BuildError("bad-argument", f"op {spec.name} takes only keyword arguments", hint=hint)
        return apply_op(spec.name, **_PYTHON_DEFAULTS.get(spec.name, {}) | keywords)

    build.__name__ = build.__qualname__ = spec.name
    build.__doc__ = f"Build or run {spec.name}, giving {', '.join(arg.name for arg in spec.outputs) or 'no tensor'}."
    vars(build)["__signature__"] = _parameters(spec)
    return build


def _parameters(spec: OpSpec) -> inspect.Signature:
    """Return what `help` shows: the inputs, and the attrs that they do not fix."""
    inferred = {attr for arg in spec.inputs for attr in (arg.type_attr, arg.number_attr, arg.type_list_attr)}
    names = [*(arg.name for arg in spec.inputs), *(name for name in spec.attr_kinds if name not in inferred)]
    renamed = PYTHON_NAMES.get(spec.name, {})
    given = {**spec.defaults, **_PYTHON_DEFAULTS.get(spec.name, {})}
    defaults = {
        renamed.get(name, name) + "_" * (keyword.iskeyword(name) or name == "name"): given.get(
            name, inspect.Parameter.empty
        )
        for name in names
        if name.isidentifier()
    }
    return inspect.Signature(
        [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
            for name, default in (defaults | {"name": None}).items()
        ]
    )


raw_ops = RawOps()
