"""Having an input take another dtype."""

from collections.abc import Iterator

from graphtool.diagnostics import GraphError
from graphtool.graph.calls import call_sites, callee
from graphtool.graph.function import RESULT
from graphtool.graph.node import Node, Output
from graphtool.graph.routing import output_beyond
from graphtool.graph.traversal import reachable
from graphtool.ops.traits import SAME_ELEMENTS, SHAPE_READERS
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.editing.converted_inputs import Input
from graphtool.rewrite.editing.targets import Targets
from graphtool.tensors.dtypes import DType

_CARRIERS = SAME_ELEMENTS | {"Transpose"}  # They pass on elements of any dtype unchanged.
_CASTABLE = ("bool", "int", "float", "complex")


def take_dtype(draft: Draft, targets: Targets, placeholder: Node, dtype: DType) -> None:
    """Cast the input to the model's dtype, but not on the way to a Cast back. Raises GraphError if no Cast can."""
    taken = Input(draft, targets, placeholder)
    if dtype is taken.dtype:
        return
    if dtype.is_ref or dtype.kind not in _CASTABLE or taken.dtype.kind not in _CASTABLE:
        hint = "`decode_images=` makes an input take image files" if dtype.kind == "string" else None
        message = f"it takes {taken.dtype}, and {dtype} cannot be cast to that"
        raise GraphError("type-mismatch", message, placeholder.location, hint)
    builder = taken.declare(dtype, taken.shape)
    converted = builder.cast(Output(taken.node), taken.dtype)
    taken.connect(converted)
    if _is_cast_back(converted, dtype):
        _skip_rounding(draft, targets, converted, Output(taken.node))
    draft.note("set dtypes", f"{placeholder.name} to {dtype}")


def _uses(tensor: Output) -> Iterator[tuple[Node, int]]:
    edges = tensor.graph.out_edges(tensor.node)
    return ((edge.target, edge.slot) for edge in edges if edge.port == tensor.port)


def _casts_to(node: Node, dtype: DType) -> bool:
    return node.op == "Cast" and node.attrs.get("DstT") is dtype


def _is_cast_back(start: Output, dtype: DType) -> bool:
    """Whether the elements reach a Cast to `dtype`. Raises GraphError if that lies where no call can be opened."""
    library, is_found = start.graph.library, False
    pending: list[tuple[Output, Node | None]] = [(start, None)]  # With the branch or loop that it has entered.
    seen = set(pending)
    callers: dict[str | None, set[tuple[Node, Node | None]]] = {}
    returned: dict[str | None, set[int]] = {}
    for tensor, barrier in pending:  # It grows while it is read.
        for node, slot in _uses(tensor):
            if _casts_to(node, dtype) and barrier is not None:
                message = f"the input is cast to {dtype} inside it, where its values cannot arrive unrounded"
                raise GraphError("type-mismatch", message, barrier.location)
            is_found |= _casts_to(node, dtype)
            following = [(passed, barrier)] if (passed := output_beyond(node, slot, _CARRIERS)) else []
            functions = [node.graph.function_name] if node.op == RESULT else []
            if node.op == RESULT:
                returned.setdefault(node.graph.function_name, set()).add(node.attrs["index"])
            for site in call_sites(node):
                if site.function.name in library and slot in site.slots:
                    index = site.first_argument + site.slots.index(slot)
                    inner = barrier or (None if site.role == "call" else node)
                    arguments = library[site.function.name].arguments[index : index + 1]
                    following += ((Output(argument), inner) for argument in arguments)
                    if site.role == "call":
                        callers.setdefault(site.function.name, set()).add((node, barrier))
                        functions.append(site.function.name)
            for name in functions:
                following += ((Output(c, port), b) for c, b in callers.get(name, ()) for port in returned.get(name, ()))
            pending += (each for each in dict.fromkeys(following) if each not in seen)
            seen.update(following)
    return is_found


def _carried(start: Output) -> list[Output]:
    """Return the tensors of one graph that hold the same elements, each after the one that it comes from."""

    def passed_on(tensor: Output) -> Iterator[Output]:
        return filter(None, (output_beyond(node, slot, _CARRIERS) for node, slot in _uses(tensor)))

    return list(reachable([start], passed_on))


def _skip_rounding(draft: Draft, targets: Targets, converted: Output, fed: Output) -> None:
    """Lay a second path, in the new dtype, to each Cast back. What else reads the values keeps the first."""
    graph, typed = draft.graph, {"T": fed.dtype}
    while calls := {node: None for tensor in _carried(converted) for node, _ in _uses(tensor) if callee(node)}:
        for call in calls:
            targets.open_call(call)
    clones = {converted: fed}
    for tensor in _carried(converted):
        for node, slot in list(_uses(tensor)):
            if (passed := output_beyond(node, slot, _CARRIERS)) is not None:
                name = graph.unique_name(f"{node.name}/{fed.dtype}")
                if node.op == "IdentityN":  # It stands for an inlined call, with all of its effects.
                    clone = graph.add_node(name, "Identity", [clones[tensor]], typed, [node])
                else:
                    inputs = [clones[tensor], *node.inputs[1:]]
                    clone = graph.add_node(name, node.op, inputs, node.attrs.updated(typed), node.control_inputs)
                clones[passed] = Output(clone)
            elif _casts_to(node, fed.dtype):
                graph.update_node(node, op="Identity", inputs=[clones[tensor]], attrs=typed)
            elif node.op in SHAPE_READERS and len(node.inputs) == 1:
                graph.update_node(node, inputs=[clones[tensor]], attrs=node.attrs.updated(typed))
    draft.sweep(graph, [tensor.node for pair in clones.items() for tensor in pair])
