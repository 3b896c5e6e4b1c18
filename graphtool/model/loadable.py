"""Making a model one that every loader serves alike.

Edits change the top-level graph and the signatures. The init op, the saver, the checkpoint's keys and the object graph
follow from those, and are brought up to date here. What still fits is left as it is.
"""

from collections.abc import Collection
from typing import NamedTuple

from graphtool import proto
from graphtool.checkpoint.entries import Entry
from graphtool.checkpoint.objects import OBJECT_GRAPH_KEY
from graphtool.checkpoint.reader import Checkpoint
from graphtool.diagnostics import Diagnostic, GraphError, Severity, listing, loss, plural
from graphtool.graph.graph import Graph
from graphtool.graph.meta_collections import INIT_SIGNATURE, messages
from graphtool.graph.names import split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model import assets, faults, initializers
from graphtool.model.bindings import Bindings, keywords_of
from graphtool.model.companions import has_siblings
from graphtool.model.idle_functions import drop_functions
from graphtool.model.object_functions import Tracer, python_name
from graphtool.model.object_writer import ObjectWriter, with_dependents
from graphtool.model.objects import (
    ATTRIBUTES,
    VARIABLE_VALUE,
    own_functions,
    saved_objects,
    signature_objects,
    traces_of,
)
from graphtool.model.resources import Resource, resource_of, resources_used, top_level_resources
from graphtool.model.saved_state import SavedState, SavedTensor, saver_state, uncarried_state
from graphtool.model.saver import add_saver, remove_savers, saver_ops
from graphtool.model.signatures import SignatureTensors, find_output, served_nodes, signature_keys
from graphtool.model.state import free_key, present_weights, trainable_variables
from graphtool.model.traces import EVERY_TRACE, has_objects, lost_functions, remember, review
from graphtool.tensors.arrays import boxed

_OBJECT_KEY_END = f"{ATTRIBUTES}{VARIABLE_VALUE}"
_V1_RESTORES = ("Restore", "RestoreSlice")


class Loadable(NamedTuple):
    graph: Graph
    changes: dict[str, list[str]]  # What was done, and to what.
    warnings: list[Diagnostic]


def loadable(graph: Graph, *, as_saved_model: bool = True) -> Loadable:
    """Return a copy of the model that every loader serves alike. Raises GraphError if its files do not allow that.

    For a .meta file, which no server loads, only the saver and any object graph are brought up to date.
    """
    mender = _Mender(graph.clone(), is_served=as_saved_model)
    mender.mend()
    return Loadable(mender.graph, mender.changes, mender.warnings)


class _Mender:
    def __init__(self, graph: Graph, *, is_served: bool) -> None:
        graph.meta = self.meta = graph.meta or proto.MetaGraphDef()
        self.graph = graph
        self.changes: dict[str, list[str]] = {}
        self.warnings: list[Diagnostic] = []
        self._is_served = is_served
        review(graph)
        self._weights = weights = present_weights(graph)
        self._entries: dict[str, Entry] = dict(weights.checkpoint.entries) if weights else {}
        self._saved = {key: state for key, state in weights.state.items() if weights.fits(key)} if weights else {}
        self._trainable: set[Resource] = set()
        self._is_rewritten = weights is not None and weights.checkpoint.version == 1
        self._checkpoint_objects = weights.objects if weights else None

    def mend(self) -> None:
        graph = self.graph
        if self._is_served:
            _refuse([*faults.dangling_names(graph, set()), *faults.unfed_inputs(graph)])
            self._complete_init_op()
            self._require_values()
            self._bundle_files()
        self._update_objects()
        if not has_objects(graph):
            self._suit_version_1()
        self._update_saver()
        if self._is_rewritten:
            graph.contents = graph.contents._replace(checkpoint=Checkpoint.of(self._entries))
        graph.contents = graph.contents._replace(saved={}, stale=frozenset())
        remember(graph)
        if self._is_served:
            _refuse([fault for fault in faults.loading_faults(graph) if fault.severity is Severity.ERROR])

    def _note(self, change: str, *names: str) -> None:
        if names:
            self.changes.setdefault(change, []).extend(names)

    def _complete_init_op(self) -> None:
        """It is all that a server runs before it takes calls."""
        graph = self.graph
        (place, names), main = initializers.main_op_names(graph), initializers.main_ops(graph)
        if len(names) > 1:  # Nothing feeds the saver's file name then, and the loader has restored already.
            main = [op for op in main if op not in saver_ops(graph)]
        loading = ancestors(main)
        wanted = resources_used(graph, served_nodes(graph)).keys() - resources_used(graph, loading) - self._saved.keys()
        setups = initializers.independent_setups(graph, initializers.all_initializers(graph)) if wanted else []
        missing = [op for setup in setups if setup.resources & wanted for op in setup.ops if op not in loading]
        if missing or (place is not None and len(names) != 1):
            initializers.run_on_load(graph, [*main, *missing])
            self._note("made one init op of", *(op.name for op in (*main, *missing)))
            self._note("removed an init op that named nothing", *([] if main or missing else [str(place)]))

    def _require_values(self) -> None:
        graph, weights, served = self.graph, self._weights, served_nodes(self.graph)
        unset = faults.unset_state(graph, served, ancestors(initializers.main_ops(graph)))
        lacking = [resource for resource in unset if resource not in self._saved]
        found = weights.faults([each for each in lacking if each in weights.state]) if weights else []
        lost = (resource for resource, saved in graph.contents.saved.items() if not saved.tensors)
        names = [unset[each].name for each in lacking if each.is_variable and not (weights and each in weights.state)]
        if names := [*names, *(each.name for each in resources_used(graph, served).keys() & lost)]:
            message = f"the signatures read {plural(len(names), 'variable')} without a value: {listing(names, 5)}"
            hint = "give their checkpoint to `graphtool convert --checkpoint`, or keep it beside the model's .meta file"
            found.append(Diagnostic("missing-variables", message, hint=hint))
        _refuse(found)

    def _bundle_files(self) -> None:
        graph = self.graph
        running = [*ancestors(initializers.init_ops(graph)), *served_nodes(graph)]
        try:
            self._note("bundled as assets", *assets.bundle_table_files(graph, running))
        except GraphError as error:
            if signature_keys(graph):
                raise
            self.warnings += [loss(str(fault._replace(hint=None)), fault.hint) for fault in error.diagnostics]
        self._note("kept the paths of assets for the signatures", *assets.keep_paths_for_signatures(graph))
        if self.meta.asset_file_def:
            assets.list_assets_once(self.meta)

    def _update_objects(self) -> None:
        graph, had_objects = self.graph, has_objects(self.graph)
        has_variables = any(state.node.op == "VarHandleOp" for state in self._saved.values())
        if has_siblings(graph) or not (had_objects or (self._is_served and has_variables and signature_keys(graph))):
            self._trainable = trainable_variables(graph, self._weights)
            return
        bindings = Bindings(graph, self._weights)
        objects, stale = bindings.objects, graph.contents.stale
        functions, offered = own_functions(objects), signature_objects(objects)
        outdated = [number for number in functions if not stale.isdisjoint(traces_of(objects.nodes[number]))]
        gone = (
            with_dependents(objects, [*outdated, *(number for number, _ in bindings.unloadable())])
            if had_objects
            else set()
        )
        has_checkpoint = self._checkpoint_objects is not None or (self._weights is None and not self._is_served)
        can_stay = had_objects and EVERY_TRACE not in stale and 0 not in gone
        can_stay = can_stay and (has_checkpoint or not any(item.HasField("variable") for item in objects.nodes))
        kept = [
            key
            for key in signature_keys(graph)
            if can_stay and offered.get(key) not in gone and bindings.serves_the_same(key)
        ]
        missing = [key for key in signature_keys(graph) if key not in kept]
        self._trainable = trainable_variables(graph, self._weights)
        if can_stay and has_checkpoint and not (gone or missing or offered.keys() - kept):
            if graph.contents.is_recomputed:
                ObjectWriter(bindings, {}, ()).forget_keras()
            return
        setups = self._setups(missing)
        if setups is None or not can_stay:
            self._drop_objects()
            bindings, gone, missing, setups = (
                Bindings(graph, None),
                set(),
                signature_keys(graph),
                self._setups(signature_keys(graph)),
            )
        if lost := sorted({name for number, name in functions.items() if number in gone or not has_objects(graph)}):
            self.warnings.append(lost_functions(lost))
        if setups is not None and (self._is_served or has_objects(graph)):
            self._write_objects(
                bindings,
                {*gone, *(number for key, number in offered.items() if has_objects(graph) and key not in kept)},
                missing,
                setups,
            )

    def _setups(self, keys: Collection[str]) -> list[initializers.Setup] | None:
        """Return what the objects must run on loading, or None if functions cannot hold that or these signatures."""
        graph, tracer = self.graph, Tracer(self.graph)
        keepers = assets.path_keepers(graph)  # A function is given an asset's path itself.
        ops = [op for op in initializers.ungrouped(initializers.main_ops(graph)) if op not in keepers]
        setups = initializers.independent_setups(graph, ops)
        nodes = tracer.body([], ops=[op for setup in setups for op in setup.ops]) if keys else []
        nodes += [state.node for state in self._saved.values()]
        for signature in (SignatureTensors(graph, key) for key in keys):
            inputs, outputs = (
                [find_output(graph, name) for name in side.values()] for side in (signature.inputs, signature.outputs)
            )
            names = set(map(python_name, keywords_of(signature)))
            if (
                None in (*inputs, *outputs)
                or len(names) < len(inputs)
                or any(each and not each.dtype.enum for each in outputs)
            ):
                return None
            nodes += tracer.body(filter(None, outputs), filter(None, inputs))
        in_functions = (key for key, aliases in resources_used(graph, nodes).items() if aliases[-1].graph is not graph)
        return setups if tracer.can_hold(nodes) and self._saved.keys().isdisjoint(in_functions) else None

    def _drop_objects(self) -> None:
        if has_objects(self.graph):
            self.meta.ClearField("object_graph_def")
            self.meta.meta_info_def.ClearField("function_aliases")
            drop_functions(self.graph, self.graph.library)
            self.graph.contents = self.graph.contents._replace(is_recomputed=True)
            self._note("dropped", "the old object graph")

    def _write_objects(
        self, bindings: Bindings, gone: set[int], keys: list[str], setups: list[initializers.Setup]
    ) -> None:
        graph = self.graph
        if gone.difference(signature_objects(saved_objects(graph)).values()):
            graph.contents = graph.contents._replace(is_recomputed=True)
        known = {resource for number, resource in bindings.resources.items() if number not in gone}
        self._rekey([resource for resource in self._saved if resource not in known], for_objects=True)
        assets.list_assets_once(self.meta)
        writer = ObjectWriter(bindings, self._saved, self._trainable)
        writer.remove(gone)
        writer.add_state(setups)
        writer.add_signatures(keys)
        writer.list_variables()
        if graph.contents.is_recomputed:
            writer.forget_keras()
        self._checkpoint_objects = writer.checkpoint_objects()
        self._entries[OBJECT_GRAPH_KEY] = Entry.of(
            boxed(self._checkpoint_objects.SerializeToString(deterministic=True))
        )
        self._is_rewritten = True
        self._note("wrote the object graph for", *(keys or ["the variables"]))

    def _rekey(self, resources: list[Resource], *, for_objects: bool) -> None:
        """Give each resource keys of its own and, for an object, whole tensors under keys that the loader can parse."""
        weights, served = self._weights, resources_used(self.graph, served_nodes(self.graph))
        claimed = {tensor for each in self._saved.keys() - resources for tensor in self._saved[each].tensors}
        moved = set()
        for resource in sorted(resources, key=lambda each: each not in served):
            node, tensors = self._saved[resource]
            is_shared = not claimed.isdisjoint(tensors)
            if is_shared and resource not in served:  # It only stood in for the variable that the signatures read.
                del self._saved[resource]
                continue
            first = tensors[0]
            if weights and (
                is_shared or first.is_reshaped or (for_objects and (first.part or not _suits_objects(tensors)))
            ):
                stem = node.name if first.part or len(tensors) > 1 else first.key.partition(ATTRIBUTES)[0]
                ends = ("-keys", "-values") if len(tensors) > 1 else (_OBJECT_KEY_END if for_objects else "",)
                stem = free_key(stem + ends[0], self._entries).removesuffix(ends[0])
                self._entries |= {stem + end: weights.entry(resource, index) for index, end in enumerate(ends)}
                self._saved[resource] = SavedState(node, tuple(SavedTensor(stem + end) for end in ends))
                moved |= {tensor.key for tensor in tensors}
            claimed.update(self._saved[resource].tensors)
        for key in () if has_siblings(self.graph) else moved - {tensor.key for tensor in claimed}:
            del self._entries[key]
        self._is_rewritten |= bool(moved)

    def _suit_version_1(self) -> None:
        """Without an object graph, `tf.saved_model.load` imports the top-level graph in a way of its own."""
        graph = self.graph
        if not self._is_served:
            return
        if INIT_SIGNATURE in self.meta.signature_def:
            initializers.run_on_load(graph, initializers.main_ops(graph))
        # It makes a resource of each node, whatever their shared names say.
        first = top_level_resources(graph)
        aliases = {node: first[resource] for node in graph if first and (resource := resource_of(node))}
        same = {Output(old): Output(new) for old, new in aliases.items() if old is not new and old.op == new.op}
        if same := {old: new for old, new in same.items() if graph.readers(old.node)}:
            graph.redirect(same)
            self._note("merged aliases of variables and tables", *(tensor.node.name for tensor in same))
        listed = {split_name(each.variable_name)[0] for each in messages(self.meta, "variables")}
        listed_resources = {resource_of(graph[name]) for name in listed if name in graph}
        for resource, state in self._saved.items():
            if state.node.op == "VarHandleOp" and resource not in listed_resources and signature_keys(graph):
                _list_variable(state.node, self.meta, is_trainable=resource in self._trainable)

    def _update_saver(self) -> None:
        graph = self.graph
        if self._weights is None and not self._is_rewritten and not signature_keys(graph):
            return  # Whoever has the checkpoint still needs the saver.
        has_saver = bool(self.meta.saver_def.restore_op_name)
        restored = {resource: state.tensors for resource, state in saver_state(graph).items()} if has_saver else {}
        is_v1 = any(node.op in _V1_RESTORES for node in ancestors(saver_ops(graph)))
        fits = restored == {resource: state.tensors for resource, state in self._saved.items()} and not is_v1
        if fits and (has_saver or not self._entries):
            return
        if self._weights is None and not self._is_served:
            return
        if lost := uncarried_state(graph).keys() & resources_used(graph, served_nodes(graph)):
            message = f"a new saver is needed, but only the old one can restore {listing(each.name for each in lost)}"
            raise GraphError("unsaveable", message)
        self._rekey([] if has_objects(graph) else list(self._saved), for_objects=False)
        remove_savers(graph)
        drop_functions(graph, graph.library)
        if self._entries:
            add_saver(graph, list(self._saved.values()), self._checkpoint_objects if has_objects(graph) else None)
        self._note("wrote a saver for", *(state.node.name for state in self._saved.values()))


def _refuse(found: list[Diagnostic]) -> None:
    if found:
        raise GraphError.of(found)


def _suits_objects(tensors: tuple[SavedTensor, ...]) -> bool:
    key = tensors[0].key
    if len(tensors) > 1:
        return key.endswith("-keys") and tensors[1].key == f"{key.removesuffix('-keys')}-values"
    return key.endswith(_OBJECT_KEY_END) and key.count(ATTRIBUTES[1:]) == 1


def _list_variable(handle: Node, meta: proto.MetaGraphDef, *, is_trainable: bool) -> None:
    """Enter a variable in the collections. They demand an initializer, so it gets one that changes nothing."""
    graph, attrs = handle.graph, {"dtype": handle.attrs["dtype"]}
    read = Output(graph.add_node(graph.unique_name(f"{handle.name}/Read"), "ReadVariableOp", [Output(handle)], attrs))
    keep = graph.add_node(graph.unique_name(f"{handle.name}/Keep"), "AssignVariableOp", [Output(handle), read], attrs)
    names = {"variable_name": Output(handle).name, "initializer_name": keep.name, "snapshot_name": read.name}
    entry = proto.VariableDef(**names, is_resource=True, trainable=is_trainable).SerializeToString()
    for key in ("variables", "trainable_variables")[: 1 + is_trainable]:
        meta.collection_def[key].bytes_list.value.append(entry)
