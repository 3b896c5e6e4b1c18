"""Bringing one model's state into another, apart from the destination's: values, assets, tables and the init op."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from graphtool import proto
from graphtool.checkpoint.entries import Entry
from graphtool.diagnostics import Diagnostic, FileError, GraphError, Severity, listing, loss
from graphtool.graph.graph import Graph
from graphtool.graph.meta.collections import INIT_SIGNATURE
from graphtool.graph.names import free_name, in_scope, split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.scopes import NewNodes
from graphtool.graph.traversal import ancestors
from graphtool.model import assets, initializers
from graphtool.model.companions import asset_names
from graphtool.model.object_graph.fingerprints import Fingerprints
from graphtool.model.object_graph.traces import review
from graphtool.model.resources import Resource, resource_of, resources_used, top_level_resources
from graphtool.model.saved_state import Saved, uncarried_state
from graphtool.model.state import free_key, present_weights, record_state, saved_resources
from graphtool.model.weights import Weights, declared_shape
from graphtool.system.stamps import are_equal_files
from graphtool.tensors.shapes import compatible, format_shape

# TensorFlow makes a new resource each time that it runs a handle op with this shared name.
_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


class ArrivingState:
    """The state of a model that is about to be imported. All that can fail happens here, before `into` changes.

    `source` is what to import: the model or, where its resources need other names, a copy of it.
    """

    def __init__(self, source: Graph, into: Graph, prefix: str, *, share: bool) -> None:
        self.source, self._into, self._prefix = source, into, prefix
        self.warnings: list[Diagnostic] = []
        self.is_adopted = len(into) == 0 and into.meta is None  # Then the result simply is that model.
        self._saved: dict[Node, Saved] = {}
        self._weights: Weights | None = None
        self._shared: set[Resource] = set()
        self._own_init_ops = initializers.init_ops(into)
        if source.meta is not None:
            self.source = source.clone()
            review(self.source)
            self._read_values()
        nodes = _resource_nodes(self.source)
        existing = into.attachment(_Resources).current() if nodes else {}
        if source.meta is not None and not self.is_adopted:
            self._separate_batches()
        if share:
            self._share(nodes, existing)
        elif source.meta is not None:
            self._rename(nodes, existing)
        else:
            self._separate_tables(nodes, existing)
        self._own_weights = present_weights(into) if self._saved and not self.is_adopted else None
        self._own_saved = saved_resources(into, self._own_weights) if self._saved else {}
        self._own_assets = assets.asset_sources(into) if asset_names(self.source.meta or proto.MetaGraphDef()) else {}

    def _read_values(self) -> None:
        source = self.source
        try:
            self._weights = present_weights(source)
        except FileError as error:
            self.warnings.append(loss(f"the imported variables have no values: {error.diagnostics[0].message}"))
        saved = saved_resources(source, self._weights)
        if not self.is_adopted:
            saved |= dict.fromkeys(uncarried_state(source), Saved(()))
            with suppress(GraphError):  # Saving a SavedModel says so, if a signature needs the table.
                assets.bundle_table_files(source, ancestors(initializers.init_ops(source)))
        handles = top_level_resources(source)
        self._saved = {handles[resource]: each for resource, each in saved.items() if resource in handles}

    def _share(self, nodes: Mapping[Resource, list[Node]], existing: Mapping[Resource, Node]) -> None:
        """TensorFlow calls any variable that keeps an asset's path "Variable", so that name says nothing."""
        keepers = {
            resource_of(node.inputs[0].node) for each in (self.source, self._into) for node in assets.path_keepers(each)
        }
        met = [resource for resource in nodes if resource in existing and _is_named(nodes[resource][0])]
        self._shared = {resource for resource in met if resource not in keepers}
        for resource in self._shared:
            _require_alike(nodes[resource][0], existing[resource])
        if self.source.meta is not None:
            self._rename({resource: nodes[resource] for resource in met if resource in keepers}, existing)

    def _rename(self, nodes: Mapping[Resource, list[Node]], existing: Mapping[Resource, Node]) -> None:
        """Give these resources names that are free.

        One without a shared name goes by its node's name, which follows the prefix by itself.
        """
        taken = {resource.name for resource in existing} if nodes else set()
        arriving = {in_scope(self._prefix, resource.name) for resource in nodes}
        for resource, aliases in nodes.items():
            name = in_scope(self._prefix, resource.name)
            if name in taken:
                name = free_name(name, taken | arriving)
                taken.add(name)
            elif not any(node.attrs.get("shared_name") or node.graph is not self.source for node in aliases):
                continue
            for node in aliases if name != resource.name else ():
                node.graph.update_node(node, attrs=node.attrs.updated({"shared_name": name}))

    def _separate_batches(self) -> None:
        """Give arriving batching ops their own queues.

        A batch runs one request's function on all its requests, so two models never share that queue.
        """
        arriving = _batching_nodes(self.source)
        taken = {name for _, name in _batching_nodes(self._into)} if arriving else set()
        for node, name in arriving:
            if name in taken:
                attrs = {"shared_name": free_name(in_scope(self._prefix, name), taken | {own for _, own in arriving})}
                node.graph.update_node(node, attrs=node.attrs.updated(attrs))

    def _separate_tables(self, nodes: Mapping[Resource, list[Node]], existing: Mapping[Resource, Node]) -> None:
        """Keep apart the tables that share a name but not their contents.

        A bare graph shares state by name, as in TensorFlow. But one table cannot hold two vocabularies.
        """
        met = [resource for resource in nodes if resource in existing and _is_named(nodes[resource][0])]
        tables = [resource for resource in met if not resource.is_variable]
        ours, theirs = (_fillings(graph) if tables else {} for graph in (self._into, self.source))
        if apart := [table for table in tables if table in ours and table in theirs and ours[table] != theirs[table]]:
            self.source = self.source.clone()
            self._rename(
                {table: aliases for table, aliases in _resource_nodes(self.source).items() if table in apart}, existing
            )
        if shared := [resource.name for resource in met if resource not in apart]:
            message = f"the imported graph shares state with the destination by the names {listing(shared, 5)}"
            hint = (
                "import its SavedModel or .meta file to keep the state apart, or give `share_state=` if this is meant"
            )
            self.warnings.append(Diagnostic("shared-state", message, hint=hint, severity=Severity.WARNING))

    def needs(self, needed: Mapping[Node, None]) -> list[Node]:
        """Return the ops that set up the state of these nodes, which a pruned import of a model keeps too."""
        source = self.source
        if source.meta is None or not (used := resources_used(source, needed)):
            return []
        setups = initializers.independent_setups(source, initializers.init_ops(source))
        return [op for setup in setups if not setup.resources.isdisjoint(used) for op in setup.ops]

    def take_init_ops(self, meta: proto.MetaGraphDef, clones: Mapping[Node, Node]) -> list[Node] | None:
        """Take the init op out of `meta` and return what the result must run on loading, unless merging will do."""
        source = self.source
        ops = initializers.ungrouped(initializers.init_ops(source))
        setups = initializers.independent_setups(source, ops) if self._shared else []
        spare = {op for setup in setups if not setup.resources.isdisjoint(self._shared) for op in setup.ops}
        spare -= assets.path_keepers(source).keys() if spare else set()  # A signature may read the path too.
        arriving = [clones[op] for op in ops if op in clones and op not in spare]
        is_whole = all(op in clones for op in initializers.init_ops(source))
        if not self._own_init_ops and not spare and is_whole:
            return None
        meta.signature_def.pop(INIT_SIGNATURE, None)
        for key in initializers.INIT_OP_KEYS:
            meta.collection_def.pop(key, None)
        if initializers.TABLE_INITIALIZERS_KEY in meta.collection_def:
            listed, gone = (
                meta.collection_def[initializers.TABLE_INITIALIZERS_KEY].node_list.value,
                {clones[op].name for op in spare if op in clones},
            )
            listed[:] = [name for name in listed if split_name(name)[0] not in gone]
        return [*self._own_init_ops, *arriving] if arriving else None

    def bring_values(self, clones: Mapping[Node, Node]) -> None:
        into = self._into
        arriving = {
            resource: saved
            for node, saved in self._saved.items()
            if node in clones and (resource := resource_of(clones[node])) and resource not in self._own_saved
        }
        if self.is_adopted:
            into.origin, into.contents = self.source.origin, self.source.contents._replace(saved=arriving)
        elif self._saved:
            entries: dict[str, Entry] = dict(self._own_weights.checkpoint.entries if self._own_weights else {})
            # A variable without a value would take one that is keyed by its name.
            taken = {*entries, *(resource.name for resource in into.attachment(_Resources).current().keys() - arriving)}
            keys: dict[str, str] = {}
            for resource, saved in arriving.items():
                for key in (tensor.key for tensor in saved.tensors if tensor.key not in keys):
                    assert self._weights is not None
                    keys[key] = free_key(in_scope(self._prefix, key), taken)
                    taken.add(keys[key])
                    entries[keys[key]] = self._weights.checkpoint.entries[key]
                arriving[resource] = saved._replace(tensors=tuple(x._replace(key=keys[x.key]) for x in saved.tensors))
            record_state(into, entries, self._own_saved | arriving)

    def bring_assets(self, meta: proto.MetaGraphDef) -> None:
        """Give the assets in `meta` names that the destination does not use for other files, and note their files."""
        listed = asset_names(meta)
        if self.is_adopted or not listed:
            return
        assets.list_assets_once(meta)
        try:
            files = assets.asset_sources(self.source)
        except GraphError as error:
            files = {}
            self.warnings.append(loss(f"the imported assets were left out: {error.diagnostics[0].message}"))
        own = self._own_assets
        taken = {*own, *asset_names(self._into.meta or proto.MetaGraphDef())}
        lowered = {name.lower() for name in taken}
        arriving = list(dict.fromkeys([*listed, *files]))
        clashing = [
            name
            for name in arriving
            if name.lower() in lowered
            and not (name in own and name in files and are_equal_files(own[name], files[name]))
        ]
        names = dict(zip(arriving, arriving))
        if clashing and len(arriving) > len(
            asset_names(self.source.meta or meta)
        ):  # An op may find those by their place.
            folder = assets.free_asset_name(Path(self._prefix or "imported").name.lstrip(".") or "imported", taken)
            names = {name: f"{folder}/{name}" for name in arriving}
        else:
            for name in clashing:
                names[name] = assets.free_asset_name(name, {*taken, *names.values()})
        for asset in meta.asset_file_def:
            asset.filename = names[asset.filename]
        assets.take_files(self._into, {names[name]: path for name, path in files.items()})


class _Resources:
    """A graph's top-level resources. While nodes are only added, only the new ones are read."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._new_nodes = NewNodes(graph)
        self._revision = graph.edit_revision
        self._first: dict[Resource, Node] = {}

    def current(self) -> dict[Resource, Node]:
        if self._revision != self._graph.edit_revision:
            self._revision, self._first = self._graph.edit_revision, {}
        for node in self._new_nodes.take():
            if (resource := resource_of(node)) is not None:
                self._first.setdefault(resource, node)
        return self._first


def _resource_nodes(graph: Graph) -> dict[Resource, list[Node]]:
    """Return every resource with its nodes, in all functions too. Only functions that mention one are decoded."""
    library = graph.library
    bodies = [library[name].body for name in library if b"shared_name" in library.definition(name).SerializeToString()]
    ops = {node.op for node in top_level_resources(graph).values()}
    nodes: dict[Resource, list[Node]] = {}
    for node in (*(node for node in graph if node.op in ops), *(node for body in bodies for node in body)):
        resource = resource_of(node)
        is_private = (
            node.graph is not graph
            and not node.attrs.get("shared_name")
            and not node.attrs.get("use_node_name_sharing")
        )
        if resource is not None and resource.name != _ANONYMOUS and not is_private:
            nodes.setdefault(resource, []).append(node)
    return nodes


def _batching_nodes(graph: Graph) -> list[tuple[Node, str]]:
    """Return the nodes that batch requests, each with the name of its queue."""
    library = graph.library
    marked = (name for name in library if b"BatchFunction" in library.definition(name).SerializeToString())
    nodes = (node for body in (graph, *(library[name].body for name in marked)) for node in body)
    batching = (node for node in nodes if node.op.endswith("BatchFunction"))
    return [(node, node.attrs.of_kind("shared_name", "string", "") or node.name) for node in batching]


def _is_named(node: Node) -> bool:
    """Whether a resource's name outlasts the import. One that goes by its node's name gets the prefix or a suffix."""
    return bool(node.attrs.get("shared_name"))


def _require_alike(imported: Node, existing: Node) -> None:
    def kind(node: Node) -> str:
        types = (str(node.attrs[attr]) for attr in ("dtype", "key_dtype", "value_dtype") if attr in node.attrs)
        return " ".join([node.op, *types])

    if kind(imported) != kind(existing) or not compatible(declared_shape(imported), declared_shape(existing)):
        ours, theirs = (f"{kind(node)} {format_shape(declared_shape(node))}" for node in (existing, imported))
        message = f"the imported {imported.name!r} ({theirs}) cannot share the state of {existing.name!r} ({ours})"
        raise GraphError("type-mismatch", message, hint="without `share_state=`, each model keeps its own")


def _fillings(graph: Graph) -> dict[Resource, frozenset[bytes]]:
    """Return a fingerprint of what each table is filled with."""
    handles = {Output(node): b"" for node in graph if resource_of(node)}
    fingerprints = Fingerprints(graph)
    return {
        resource: fingerprints.of([], handles, setup.ops).effects
        for setup in initializers.independent_setups(graph, initializers.all_initializers(graph))
        for resource in setup.resources
    }
