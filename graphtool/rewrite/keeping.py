"""What must survive a rewrite: the outputs, what callers feed, and what loads the model."""

from collections.abc import Collection, Iterable, Iterator

from graphtool import proto
from graphtool.diagnostics import UsageError
from graphtool.graph.graph import ElementLike, Graph
from graphtool.graph.meta import collections
from graphtool.graph.meta.mentions import mentioned_nodes, tensor_names
from graphtool.graph.names import split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model import initializers
from graphtool.model.assets import asset_tensors
from graphtool.model.object_graph.reader import bound_constants
from graphtool.model.object_graph.traces import has_objects
from graphtool.model.resources import resources_used
from graphtool.model.signatures import callable_signatures, signature_tensors
from graphtool.model.writing.saver import saver_ops
from graphtool.ops.traits import PLACEHOLDERS
from graphtool.rewrite.draft import Draft

Elements = ElementLike | Iterable[ElementLike]


def names_of(graph: Graph, elements: Elements) -> list[str]:
    """Return one element or several as names, which hold in a copy of the graph too. Strings are not looked up."""
    many = [elements] if isinstance(elements, str | Output) or not isinstance(elements, Iterable) else elements
    return [each if isinstance(each, str) else graph.element(each).name for each in many]


def keep_outputs(draft: Draft, names: list[str]) -> dict[Node, None]:
    """Keep these tensors or ops, or else every signature's. Return the nodes that they need."""
    graph = draft.graph
    elements = list(map(graph.element, names)) or signature_tensors(graph, "outputs")
    if not elements:
        hint = "`graphtool inspect` lists likely outputs"
        raise UsageError("no-fetch", "the model has no signature: name the outputs with `outputs=`", hint=hint)
    tensors = [Output(element) if isinstance(element, Node) else element for element in elements]
    needed = ancestors(tensor.node for tensor in tensors)
    draft.outputs = [tensor.name for tensor in tensors]
    _want(draft, [*tensors, *(tensor for tensor in signature_tensors(graph, "outputs") if tensor.node in needed)])
    draft.kept.update(node for node in needed if node.op in PLACEHOLDERS)  # So the same feeds still fit.
    for signature in callable_signatures(graph).values():
        if not draft.kept.isdisjoint(_nodes(graph, _names_in(signature.outputs.values()))):
            draft.kept.update(_nodes(graph, _names_in(signature.inputs.values())))
    _mark_fed(draft)
    draft.kept.update(draft.fed.intersection(needed))
    return needed


def keep_everything(draft: Draft) -> None:
    """Keep each node that a user could be after: those that nothing reads, placeholders, and all that is mentioned."""
    graph = draft.graph
    read = {source for node in graph for source in node.sources()}
    draft.kept.update(node for node in graph if node not in read or node.op in PLACEHOLDERS)
    _want(draft, signature_tensors(graph, "outputs"))
    _mark_fed(draft)
    if graph.meta is not None:
        meta = proto.MetaGraphDef()
        meta.CopyFrom(graph.meta)
        for key in (collections.COND_KEY, collections.WHILE_KEY):  # These list every node of a branch or a loop.
            meta.collection_def.pop(key, None)
        draft.kept.update(_nodes(graph, mentioned_nodes(meta)))


def keep_setup(draft: Draft, needed: Collection[Node]) -> None:
    """Keep what a loader runs, if the needed nodes have any state for it to set up."""
    graph, meta = draft.graph, draft.graph.meta
    if meta is None:
        return
    roots = [*initializers.init_ops(graph), *(tensor.node for tensor in asset_tensors(graph)), *bound_constants(graph)]
    if resources_used(graph, needed) or has_objects(graph):
        roots += saver_ops(graph)
        roots += initializers.default_initializers(graph)
        present = {*needed, *ancestors(roots)}
        for key in collections.VARIABLE_KEYS:
            for variable in collections.messages(meta, key):
                nodes = _nodes(graph, [variable.variable_name, variable.initializer_name, variable.snapshot_name])
                roots += nodes if nodes and nodes[0] in present else ()
    _keep_as_setup(draft, roots, needed)


def keep_table_setup(draft: Draft, needed: Collection[Node]) -> None:
    _keep_as_setup(draft, initializers.table_setup(draft.graph, needed), needed)


def _keep_as_setup(draft: Draft, roots: list[Node], needed: Collection[Node]) -> None:
    draft.kept.update(roots)
    draft.setup.update(ancestors(roots, done=needed))


def _want(draft: Draft, tensors: list[Output]) -> None:
    draft.wanted.update(tensors)
    draft.kept.update(tensor.node for tensor in tensors)


def _mark_fed(draft: Draft) -> None:
    graph = draft.graph
    draft.fed.update(tensor.node for tensor in (*asset_tensors(graph), *signature_tensors(graph, "inputs")))
    draft.fed.update(_nodes(graph, [graph.meta.saver_def.filename_tensor_name] if graph.meta else []))


def _names_in(infos: Iterable[proto.TensorInfo]) -> Iterator[str]:
    return (name for info in infos for name in tensor_names(info))


def _nodes(graph: Graph, names: Iterable[str]) -> list[Node]:
    return [node for name in names if (node := graph.get(split_name(name)[0]))]
