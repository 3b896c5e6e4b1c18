"""Cutting out the part of a graph that lies between some tensors."""

import re
from collections.abc import Collection

import numpy as np

from graphtool.diagnostics import GraphError, listing
from graphtool.formats.resources import resources_used
from graphtool.formats.signatures import add_signature
from graphtool.graph.frames import Frames
from graphtool.graph.graph import Graph
from graphtool.graph.names import split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.routing import ENTERS, PLACEHOLDERS, VARIABLES
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.opdefs.attrs import NO_ATTRS, Attrs
from graphtool.rewrite.constants import constant_attrs
from graphtool.rewrite.draft import Draft, label
from graphtool.rewrite.inline import inline_calls
from graphtool.rewrite.keeping import Elements, keep_outputs, keep_setup, names_of, table_setup
from graphtool.rewrite.outcome import Rewritten
from graphtool.system.collector import collector_paused
from graphtool.tensors import dtypes
from graphtool.validate.signatures import callable_signatures

_TAKES_BATCH = re.compile(r"QueueDequeue(Many|UpTo)?(V2)?|IteratorGetNext(Sync)?")
_GIVES_BATCH = re.compile(r"QueueEnqueue(Many)?(V2)?|MakeIterator")


def extract(graph: Graph, outputs: Elements, inputs: Elements = ()) -> Graph:
    """Return a new graph of just what the outputs need, in which each input is a placeholder under the same name.

    What the outputs take from a queue or an iterator becomes an input too. A model's saver and init op stay if the part
    has variables or tables. Raises GraphError for a wrong name, and for a cut inside a v1 loop.

        features = extract(load("model.pb"), outputs="pool5", inputs="conv1/Relu")
    """
    return extract_with_report(graph, outputs, inputs).graph


@collector_paused()
def extract_with_report(graph: Graph, outputs: Elements, inputs: Elements = (), *, bare: bool = False) -> Rewritten:
    """Do as `extract` does, and also tell what was cut. A `bare` result is for a GraphDef, and gets no setup ops."""
    output_names, input_names = names_of(graph, outputs), names_of(graph, inputs)
    draft = Draft(graph)
    if graph.library and not all(split_name(name)[0] in graph for name in (*output_names, *input_names)):
        draft = _with_calls_opened(draft)
    ends = [_output_end(draft.graph, name) for name in output_names]
    cuts = dict.fromkeys(_input_tensor(draft.graph, name) for name in input_names)
    needed = _needed(ends, cuts)
    if batches := _unfilled_batches(needed, ends, cuts):
        cuts |= dict.fromkeys(batches)
        needed = _needed(ends, cuts)
    _refuse_loops(draft.graph, [*ends, *cuts])
    placeholders = _cut(draft, list(cuts), needed, ends)
    needed = keep_outputs(draft, output_names)
    draft.kept.update(placeholders)
    if not bare:
        keep_setup(draft, needed)
    _warn_of_empty_tables(draft, needed)
    draft.note("pruned", *(node.name for node in draft.sweep(draft.graph)))
    if not bare and draft.graph.meta is not None:
        _describe(draft, needed, ends)
    if bare and draft.graph.meta is not None:
        draft.graph.meta = None
        if variables := [node.name for node in needed if node.op in VARIABLES]:
            hint = "write a SavedModel (a name without a suffix), or `graphtool freeze` the model first"
            draft.warn("not-saved", f"a GraphDef cannot hold the values of {listing(variables, 3)}", hint)
    draft.drop_functions(list(draft.graph.library))
    return draft.finish()


def _with_calls_opened(draft: Draft) -> Draft:
    """A tensor inside a function is named `call/node`, as after inlining. A check must find it on both sides."""
    graph = draft.graph
    loading = ancestors(filter(None, (draft.graph.get(name) for name in _saver_nodes(graph))))
    calls = inline_calls(graph, loading.__contains__, pinned=draft.pinned_functions())
    opened = Draft(graph)
    opened.note("first inlined calls", *map(label, calls))
    return opened


def _saver_nodes(graph: Graph) -> list[str]:
    saver = graph.meta and graph.meta.saver_def
    return [split_name(name)[0] for name in (saver.save_tensor_name, saver.restore_op_name)] if saver else []


def _output_end(graph: Graph, name: str) -> Output:
    element = graph.element(name)
    return Output(element) if isinstance(element, Node) else element


def _input_tensor(graph: Graph, name: str) -> Output:
    """An input may also be one that the graph mentions but lacks."""
    node_name, port = split_name(name)
    if name.startswith("^"):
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
    """Nothing that stays would fill these queues and iterators, so reading them would block or fail."""
    ops = {node.op for node in needed}
    taking, giving = (set(filter(pattern.fullmatch, ops)) for pattern in (_TAKES_BATCH, _GIVES_BATCH))
    if not taking:
        return []
    filled = {
        node.inputs[-1 if node.op == "MakeIterator" else 0] for node in needed if node.op in giving and node.inputs
    }
    takers = {node for node in needed if node.op in taking and node.inputs and node.inputs[0] not in filled}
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


def _cut(draft: Draft, cuts: list[Output], needed: Collection[Node], ends: list[Output]) -> list[Node]:
    """Return the placeholders, once they have taken the place of the cut tensors."""
    graph, inference = draft.graph, Inference(draft.graph)
    used = {*ends, *(tensor for node in needed for tensor in node.inputs)}
    if idle := [tensor.name for tensor in cuts if tensor not in used]:
        draft.warn("idle-mapping", f"the outputs do not depend on the input {listing(idle)}")
    by_node: dict[Node, dict[int, Attrs]] = {}
    for tensor in cuts:
        by_node.setdefault(tensor.node, {})[tensor.port] = _placeholder_attrs(tensor, inference)
    by_node = {node: ports for node, ports in by_node.items() if node.op not in ("Placeholder", "PlaceholderV2")}
    draft.cuts = [tensor.name for tensor in cuts]
    graph.redirect({}, {node: () for node in by_node if node not in needed})
    placeholders = [tensor.node for tensor in cuts if tensor.node not in by_node]
    for node, ports in by_node.items():
        placeholders += _cut_some(draft, node, ports, ends) if node in needed else _cut_whole(draft, node, ports)
    if by_node:
        draft.note("made inputs", *(node.name for node in placeholders))
        draft.is_unordered = True
    return placeholders


def _placeholder_attrs(tensor: Output, inference: Inference) -> Attrs:
    dtype = tensor.dtype.base
    for edge in tensor.graph.out_edges(tensor.node) if dtype is dtypes.invalid else ():
        signature = edge.target.find_signature()
        if edge.port == tensor.port and signature is not None and edge.slot < len(signature.input_dtypes):
            dtype = signature.input_dtypes[edge.slot].base
    if dtype is dtypes.invalid:
        hint = "if its op is a custom one, give its signature with --ops"
        raise GraphError("unknown-op", f"the dtype of {tensor.name!r} is unknown", tensor.node.location, hint)
    return NO_ATTRS.updated({"dtype": dtype, "shape": inference.fact(tensor).dims}, {"shape": "shape"})


def _add_placeholder(graph: Graph, node: Node, port: int, attrs: Attrs) -> Output:
    return Output(graph.add_node(graph.unique_name(f"{node.name}_{port}"), "Placeholder", attrs=attrs))


def _add_filler(node: Node) -> Output:
    empty = constant_attrs(np.zeros(0, np.float32), dtypes.float32)
    return Output(node.graph.add_node(node.graph.unique_name(f"{node.name}/unused"), "Const", attrs=empty))


def _cut_whole(draft: Draft, node: Node, ports: dict[int, Attrs]) -> list[Node]:
    """A placeholder has one output. For any other port an IdentityN keeps the name, so `node:1` can still be fed."""
    graph = draft.graph
    if node.is_missing:
        missing, node = node, graph.add_node(node.name, "NoOp")
        graph.redirect({Output(missing, port): Output(node, port) for port in ports})
    if list(ports) == [0]:
        graph.update_node(node, op="Placeholder", inputs=[], control_inputs=[], attrs=ports[0])
        return [node]
    inputs = {port: _add_placeholder(graph, node, port, attrs) for port, attrs in sorted(ports.items())}
    tensors = [inputs.get(port) or _add_filler(node) for port in range(max(ports) + 1)]
    types = NO_ATTRS.updated({"T": [tensor.dtype for tensor in tensors]})
    graph.update_node(node, op="IdentityN", inputs=tensors, control_inputs=[], attrs=types)
    return [tensor.node for tensor in inputs.values()]


def _cut_some(draft: Draft, node: Node, ports: dict[int, Attrs], ends: list[Output]) -> list[Node]:
    """The node still computes its other outputs. It gives up its name, unless one of those is asked for."""
    graph, name = draft.graph, node.name
    if any(end.node is node for end in ends):
        inputs = {Output(node, port): _add_placeholder(graph, node, port, attrs) for port, attrs in ports.items()}
        graph.redirect(inputs)
        draft.renamed |= {old.name: new.name for old, new in inputs.items()}
        return [tensor.node for tensor in inputs.values()]
    graph.rename({node: graph.unique_name(f"{name}/uncut")})
    heir = graph.add_node(name, "NoOp")
    graph.redirect({Output(node, port): Output(heir, port) for port in ports})
    return _cut_whole(draft, heir, ports)


def _warn_of_empty_tables(draft: Draft, needed: Collection[Node]) -> None:
    if resources_used(draft.graph, needed):
        staying = draft.needed()
        lost = [op for op in table_setup(draft.graph, needed) if op not in staying]
        if any(op.op != "NoOp" for op in lost):
            message = "the outputs use a table, but what fills it was cut off"
            draft.warn("uninitialized", message, f"add --output {lost[-1].name}")


def _describe(draft: Draft, needed: Collection[Node], ends: list[Output]) -> None:
    """A signature stays only if it is whole. Where none is, the part gets one of its own."""
    graph, meta = draft.graph, draft.graph.meta
    assert meta is not None
    signatures = callable_signatures(graph)
    broken = [
        key
        for key, signature in signatures.items()
        if "made inputs" in draft.changes
        or any(info.name and split_name(info.name)[0] not in graph for info in signature.outputs.values())
    ]
    for key in broken:
        del meta.signature_def[key]
    if broken:
        draft.warn("lost-mention", f"the part no longer has the signature {listing(broken, 5)}")
        draft.drop_object_graph()
    fetched = {end.name.removesuffix(":0"): end for end in ends if end.dtype is not dtypes.invalid}
    if broken and len(broken) == len(signatures) and fetched:
        add_signature(graph, {n.name: n for n in needed if n.op in PLACEHOLDERS and not n.inputs}, fetched)
        draft.note("added a signature", "serving_default")
