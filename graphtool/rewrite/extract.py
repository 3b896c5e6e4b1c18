"""Cutting out the part of a graph that lies between some tensors."""

from collections.abc import Collection

from graphtool.diagnostics import GraphError, listing
from graphtool.graph.frames import Frames
from graphtool.graph.graph import Graph
from graphtool.graph.names import CONTROL, short_name, split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model.idle_functions import drop_functions
from graphtool.model.initializers import table_setup
from graphtool.model.names import is_model, resolved
from graphtool.model.resources import resources_used
from graphtool.model.signatures import callable_signatures, put_signature, remove_signatures
from graphtool.ops.traits import BATCH_GIVERS, BATCH_TAKERS, ENTERS, PLACEHOLDERS, VARIABLES
from graphtool.rewrite.cutting import cut_tensors
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.keeping import Elements, keep_outputs, keep_setup, names_of
from graphtool.rewrite.outcome import Rewritten
from graphtool.system.collector import collector_paused
from graphtool.tensors import dtypes


def extract(graph: Graph, outputs: Elements, inputs: Elements = (), *, signature: str | None = None) -> Graph:
    """Return a new graph of just what the outputs need, in which each input is a placeholder under the same name.

    What the outputs take from a queue or an iterator becomes an input too. A model's saver and init op stay if the part
    has variables or tables. Keys and names inside functions are those of `signature`, or else of the default one.
    Raises GraphError for a wrong name, and for a cut inside a v1 loop.

        features = extract(load("model.pb"), outputs="pool5", inputs="conv1/Relu")
    """
    return extract_with_report(graph, outputs, inputs, signature=signature).graph


@collector_paused()
def extract_with_report(
    graph: Graph, outputs: Elements, inputs: Elements = (), *, signature: str | None = None, bare: bool = False
) -> Rewritten:
    """Do as `extract` does, and also tell what was cut. A `bare` result is for a GraphDef, and gets no setup ops."""
    output_names, input_names = names_of(graph, outputs), names_of(graph, inputs)
    keys = [short_name(name) for name in output_names]
    opened = graph
    if is_model(graph):  # A check must find the tensors on both sides, so both have their calls opened.
        missing = {node.name for node in graph.missing_nodes()}
        named = [name for name in input_names if split_name(name)[0] not in missing]
        opened, output_names = resolved(graph, output_names, signature=signature, values=True)
        opened, top_level = resolved(opened, named, "inputs", signature=signature)
        input_names = [*top_level, *(name for name in input_names if split_name(name)[0] in missing)]
    draft = Draft(opened)
    ends = [_output_end(draft.graph, name) for name in output_names]
    cuts = dict.fromkeys(_input_tensor(draft.graph, name) for name in input_names)
    needed = _needed(ends, cuts)
    if batches := _unfilled_batches(needed, ends, cuts):
        cuts |= dict.fromkeys(batches)
        needed = _needed(ends, cuts)
    _refuse_loops(draft.graph, [*ends, *cuts])
    placeholders = cut_tensors(draft, list(cuts), needed, ends)
    needed = keep_outputs(draft, output_names)
    draft.kept.update(placeholders)
    if not bare:
        keep_setup(draft, needed)
    _warn_of_empty_tables(draft, needed)
    draft.note("pruned", *(node.name for node in draft.sweep(draft.graph)))
    if not bare and draft.graph.meta is not None:
        _describe(draft, needed, dict(zip(keys, ends)))
    if bare and draft.graph.meta is not None:
        _drop_meta(draft, needed)
    drop_functions(draft.graph, draft.graph.library)
    return draft.finish()


def _output_end(graph: Graph, name: str) -> Output:
    element = graph.element(name)
    return Output(element) if isinstance(element, Node) else element


def _input_tensor(graph: Graph, name: str) -> Output:
    """Return the tensor that an input names. An input may also be one that the graph mentions but lacks."""
    node_name, port = split_name(name)
    if port == CONTROL:
        raise GraphError("bad-mapping", f"{name!r} is a control edge, and an input must be a tensor")
    if node_name not in graph:
        missing = Output(graph.stand_in(node_name), port or 0)
        if any(missing in reader.inputs for reader in graph.readers(missing.node)):
            return missing
    return graph.output(name)


def _needed(ends: list[Output], cuts: Collection[Output]) -> dict[Node, None]:
    severed = {tensor.node for tensor in cuts}

    def sources(node: Node) -> list[Node]:
        waits = (source for source in node.control_inputs if source not in severed)
        return [*(tensor.node for tensor in node.inputs if tensor not in cuts), *waits]

    return ancestors((end.node for end in ends if end not in cuts), sources if cuts else Node.sources)


def _unfilled_batches(needed: Collection[Node], ends: list[Output], cuts: Collection[Output]) -> list[Output]:
    """Return the batches that must become inputs.

    Nothing that stays would fill these queues and iterators, so reading them would block or fail.
    """
    if not any(node.op in BATCH_TAKERS for node in needed):
        return []
    filled = {
        node.inputs[-1 if node.op == "MakeIterator" else 0]
        for node in needed
        if node.op in BATCH_GIVERS and node.inputs
    }
    takers = {node for node in needed if node.op in BATCH_TAKERS and node.inputs and node.inputs[0] not in filled}
    takers -= {end.node for end in ends}
    frames = Frames(ancestors(takers))
    read = (tensor for node in needed for tensor in node.inputs if tensor.node in takers and tensor not in cuts)
    return [tensor for tensor in read if frames.of.get(tensor.node) is frames.root]


def _refuse_loops(graph: Graph, tensors: list[Output]) -> None:
    if any(node.op in ENTERS for node in graph):
        frames = Frames(ancestors(tensor.node for tensor in tensors if not tensor.node.is_missing))
        for tensor in tensors:
            if (frame := frames.of.get(tensor.node, frames.root)) is not frames.root:
                message = f"the graph cannot be cut at {tensor.name!r}, which is inside a loop ({frame})"
                hint = "cut before the loop's Enter nodes, or after its Exit nodes"
                raise GraphError("not-fetchable", message, tensor.node.location, hint)


def _warn_of_empty_tables(draft: Draft, needed: Collection[Node]) -> None:
    if resources_used(draft.graph, needed):
        staying = draft.needed()
        lost = [op for op in table_setup(draft.graph, needed) if op not in staying]
        if any(op.op != "NoOp" for op in lost):
            message = "the outputs use a table, but what fills it was cut off"
            draft.warn("uninitialized", message, f"add `outputs=` {lost[-1].name}")


def _drop_meta(draft: Draft, needed: Collection[Node]) -> None:
    hint = "a SavedModel (a name without a suffix) can"
    if signatures := callable_signatures(draft.graph):
        draft.warn("not-saved", f"a GraphDef cannot hold the signature {listing(signatures, 3)}", hint)
    if variables := [node.name for node in needed if node.op in VARIABLES]:
        hint += "; or `graphtool freeze` the model first"
        draft.warn("not-saved", f"a GraphDef cannot hold the values of {listing(variables, 3)}", hint)
    draft.graph.meta = None


def _describe(draft: Draft, needed: Collection[Node], ends: dict[str, Output]) -> None:
    """Give the extracted part its signatures.

    A signature stays only if it is whole. Where none is, the part gets one of its own.
    """
    graph = draft.graph
    signatures = callable_signatures(graph)
    broken = [
        key
        for key, signature in signatures.items()
        if "made inputs" in draft.changes
        or any(info.name and split_name(info.name)[0] not in graph for info in signature.outputs.values())
    ]
    remove_signatures(graph, broken)
    if broken:
        draft.warn("lost-mention", f"the part no longer has the signature {listing(broken, 5)}")
        draft.drop_object_graph()
    fetched = {key: end for key, end in ends.items() if end.dtype is not dtypes.invalid}
    if broken and len(broken) == len(signatures) and fetched:
        put_signature(graph, {n.name: n for n in needed if n.op in PLACEHOLDERS and not n.inputs}, fetched)
        draft.note("added a signature", "serving_default")
