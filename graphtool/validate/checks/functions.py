"""The faults of a graph's function library: its definitions, their bodies, and the calls between them."""

from collections.abc import Hashable, Iterator

from graphtool.diagnostics import Diagnostic, Location, Severity, listing
from graphtool.graph.calls import (
    call_graph,
    called_functions,
    callee,
    callers_in,
    functions_under,
    has_nested_calls,
    recursive_groups,
)
from graphtool.graph.function import Function
from graphtool.graph.graph import Graph
from graphtool.graph.library import FunctionLibrary
from graphtool.graph.node import Node
from graphtool.graph.traversal import ancestors
from graphtool.model.object_graph.traces import has_objects
from graphtool.opdefs.attrs import NO_ATTRS
from graphtool.opdefs.registry import bundled_ops
from graphtool.opdefs.values import FunctionRef
from graphtool.ops.traits import SWITCHES
from graphtool.splice.libraries import clashes
from graphtool.system.progress import tracked
from graphtool.validate.checks.bodies import function_faults
from graphtool.validate.checks.calls import call_faults
from graphtool.validate.grouping import warning
from graphtool.validate.node_index import NodeIndex

# A function that declares attrs is checked once for each way it is called, and a small file can have very many.
_INSTANCES_PER_FUNCTION = 8


def library_faults(index: NodeIndex) -> Iterator[Diagnostic]:
    graph = index.graph
    yield from _definition_faults(graph.library)
    callers = list(index.callers[graph])
    findings: list[Diagnostic] = []
    for function in tracked(_functions_to_check(index), "checking functions"):
        findings += function_faults(function)
        callers += callers_in(function.body)
    findings += [*call_faults(callers, graph.library), *_recursion_faults(graph)]
    # TensorFlow looks into a function only to run it, but `tf.saved_model.load` builds them all.
    loads_all = has_objects(graph)
    used = set(graph.library if loads_all else functions_under(index.callers[graph], graph))
    for finding in dict.fromkeys(findings):
        if finding.location.function is None or finding.location.function in used:
            yield finding
        else:
            yield finding._replace(
                message=f"{finding.message} (nothing calls this function)", severity=Severity.WARNING
            )


def _definition_faults(library: FunctionLibrary) -> Iterator[Diagnostic]:
    for name in dict.fromkeys(r.signature.name for r in library.repeats if clashes(r, library.owner)):
        message = "a different function with the same name already exists"
        yield Diagnostic("function-conflict", message, Location(function=name), "rename or delete one of them")
    for name in library:
        if name in bundled_ops("current"):
            message = "an op with the same name already exists"
            yield Diagnostic("function-conflict", message, Location(function=name), "rename the function")
    mentioned = (
        name for pair in library.owner.header.library.gradient for name in (pair.function_name, pair.gradient_func)
    )
    for name in dict.fromkeys(mentioned):
        if library.find_spec(name) is None:
            message = f"a gradient entry names the function {name!r}, which is not defined"
            yield warning("missing-function", message, "remove the entry: TensorFlow's Python refuses it")


def _functions_to_check(index: NodeIndex) -> list[Function]:
    """Return the plain functions, and the instances of those that declare attrs."""
    library = index.graph.library
    generic = {name for name in library if library.definition(name).signature.attr}
    functions = [library[name] for name in library if name not in generic]
    instances: dict[str, set[Hashable]] = {name: set() for name in generic}
    pending = [node for body, nodes in index.callers.items() if body.function_name not in generic for node in nodes]
    while pending and generic:
        for reference in called_functions(pending.pop()):
            seen = instances.get(reference.name)
            if seen is None or len(seen) == _INSTANCES_PER_FUNCTION or not _instantiates(reference, library):
                continue
            if (key := tuple(NO_ATTRS.updated(reference.attrs).encoded())) not in seen:
                seen.add(key)
                functions.append(library.instance(reference))
                pending += callers_in(functions[-1].body)
    return functions


def _instantiates(reference: FunctionRef, library: FunctionLibrary) -> bool:
    """A call that fails to is at fault itself, and the body's faults would only follow from that."""
    spec = library.find_spec(reference.name)
    assert spec is not None
    return Node(library.owner, "", spec.name, spec.make_attrs(reference.attrs)).find_signature() is not None


def _recursion_faults(graph: Graph) -> Iterator[Diagnostic]:
    """TensorFlow runs a recursion that some branch ends, so only one without a way out is an error."""
    for group in recursive_groups(call_graph(graph)) if has_nested_calls(graph) else ():
        certain = call_graph(graph).subgraph(group).copy()
        for name in group:
            uncertain = set(certain[name]) - _certain_callees(graph.library[name])
            certain.remove_edges_from((name, other) for other in uncertain)
        endless = recursive_groups(certain)
        names = endless[0] if endless else group
        how = "it calls itself" if len(names) == 1 else f"the functions {listing(names, 20)} call one another"
        location = Location(function=names[0])
        if endless:
            yield Diagnostic("recursive-function", f"{how} without end", location, "put the call in a branch of an If")
        else:
            hint = "a While does the same, and can be inlined and converted"
            yield warning("recursive-function", how, hint, location)


def _certain_callees(function: Function) -> set[str]:
    """Return the functions that every call of this one calls."""
    needed = ancestors([*function.results, function.effects])
    if any(node.op in SWITCHES for node in needed):
        return set()
    return {called.name for called in map(callee, needed) if called}
