"""Reading a SavedModel's object graph, from which `tf.saved_model.load` builds what it serves.

The C++ loader ignores it, and serves the top-level graph. Objects refer to one another by their numbers.
"""

from collections.abc import Iterator

from graphtool import proto
from graphtool.graph.calls import callee, callers_in
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import reachable

ATTRIBUTES = "/.ATTRIBUTES/"
VARIABLE_VALUE = "VARIABLE_VALUE"
SIGNATURES = "signatures"


def saved_objects(graph: Graph) -> proto.SavedObjectGraph:
    """Return the object graph, which is empty if the model has none."""
    return proto.SavedObjectGraph() if graph.meta is None else graph.meta.object_graph_def


def children(objects: proto.SavedObjectGraph | proto.TrackableObjectGraph, number: int | None) -> dict[str, int]:
    count = len(objects.nodes)
    references = objects.nodes[number].children if number is not None and 0 <= number < count else ()
    return {child.local_name: child.node_id for child in references if 0 <= child.node_id < count}


def traces_of(item: proto.SavedObject) -> list[str]:
    """Return the library functions that a function object runs."""
    return [
        name for name in (*item.function.concrete_functions, item.bare_concrete_function.concrete_function_name) if name
    ]


def bound_inputs(objects: proto.SavedObjectGraph, trace: str) -> list[int]:
    """Return the objects that the loader passes as a function's last arguments."""
    return list(objects.concrete_functions[trace].bound_inputs) if trace in objects.concrete_functions else []


def signature_objects(objects: proto.SavedObjectGraph) -> dict[str, int]:
    """Return the function object that the loader serves under each key."""
    return children(objects, children(objects, 0).get(SIGNATURES))


def bound_constants(graph: Graph) -> list[Node]:
    """Return the top-level nodes from which the loader takes the values of constant objects."""
    names = (item.constant.operation for item in saved_objects(graph).nodes if item.HasField("constant"))
    return list(filter(None, map(graph.get, names)))


def bound_tensors(graph: Graph) -> dict[int, Output]:
    """Return the top-level tensor that stands for each object, as far as calls of the objects' functions show."""
    objects = saved_objects(graph)
    tensors: dict[int, Output] = {}
    for node in callers_in(graph) if objects.concrete_functions else ():
        numbers = bound_inputs(objects, called.name) if (called := callee(node)) else []
        for number, tensor in zip(reversed(numbers), reversed(node.inputs)):
            tensors.setdefault(number, tensor)
    return tensors


def checkpoint_objects(
    objects: proto.SavedObjectGraph, saved: proto.TrackableObjectGraph
) -> dict[int, proto.TrackableObjectGraph.TrackableObject]:
    """Return each object's entry in a checkpoint's object graph. The loader pairs them by their children's names."""
    counterparts = {0: 0} if objects.nodes and saved.nodes else {}
    pending = list(counterparts)
    for number in pending:  # It grows while it is read.
        named = children(saved, counterparts[number])
        for name, child in children(objects, number).items():
            if name in named and child not in counterparts:
                counterparts[child] = named[name]
                pending.append(child)
    for number in pending:
        slots = {
            (slot.original_variable_node_id, slot.slot_name): slot
            for slot in saved.nodes[counterparts[number]].slot_variables
        }
        for slot in objects.nodes[number].slot_variables:
            counterpart = slots.get((counterparts.get(slot.original_variable_node_id, -1), slot.slot_name))
            if counterpart is not None and 0 <= counterpart.slot_variable_node_id < len(saved.nodes):
                counterparts.setdefault(slot.slot_variable_node_id, counterpart.slot_variable_node_id)
    return {number: saved.nodes[counterpart] for number, counterpart in counterparts.items()}


def needs_of(objects: proto.SavedObjectGraph, number: int) -> Iterator[int]:
    """Yield the objects without which this one cannot be loaded."""
    item = objects.nodes[number]
    yield from (reference.node_id for reference in item.dependencies)
    yield from (bound for trace in traces_of(item) for bound in bound_inputs(objects, trace))
    for saveable in item.saveable_objects.values():
        yield from (saveable.save_function, saveable.restore_function)
    if item.HasField("resource"):
        named = children(objects, number)
        yield from (named[name] for name in ("_create_resource", "_initialize") if name in named)


def reachable_objects(objects: proto.SavedObjectGraph) -> dict[int, None]:
    """Return the objects that the root leads to, nearest first."""
    numbers = range(len(objects.nodes))

    def linked(number: int) -> list[int]:
        slots = (slot.slot_variable_node_id for slot in objects.nodes[number].slot_variables)
        return [*children(objects, number).values(), *needs_of(objects, number), *slots]

    return reachable(numbers[:1], linked, numbers)


def own_functions(objects: proto.SavedObjectGraph) -> dict[int, str]:
    """Return the function objects that Python users call, such as `__call__`, each with its name."""
    found: dict[int, str] = {}
    entered, pending = {0}, [0] if objects.nodes else []
    for number in pending:  # It grows while it is read.
        for name, child in children(objects, number).items():
            item = objects.nodes[child]
            if item.HasField("function") or item.HasField("bare_concrete_function"):
                found.setdefault(child, name)
            elif child not in entered and item.HasField("user_object") and (number, name) != (0, SIGNATURES):
                entered.add(child)
                pending.append(child)
    return found
