"""Changing or writing an object graph so that it serves what the top-level graph serves.

The objects that a model has keep their numbers, by which Keras's metadata knows them.
"""

from collections.abc import Collection, Iterable, Mapping

from graphtool import proto
from graphtool.graph.node import Node
from graphtool.model.idle_functions import drop_functions
from graphtool.model.initializers import Setup
from graphtool.model.object_graph import messages
from graphtool.model.object_graph.bindings import Bindings
from graphtool.model.object_graph.functions import Bound, Trace, Tracer
from graphtool.model.object_graph.messages import Fields
from graphtool.model.object_graph.reader import SIGNATURES, children, reachable_objects, signature_objects, traces_of
from graphtool.model.resources import Resource, top_level_resources
from graphtool.model.saved_state import SavedState
from graphtool.model.weights import declared_shape

_TABLE = "table"
_VARIABLE_LISTS = ("variables", "trainable_variables", "non_trainable_variables")
_STATE = "_state"  # The root's list of what was added here.


def forget_keras(objects: proto.SavedObjectGraph) -> None:
    """Remove the configuration from which Keras rebuilds its layers, which older releases keep in the objects."""
    for item in objects.nodes:
        if item.user_object.metadata:
            item.user_object.metadata = ""


class ObjectWriter:
    """Changes `bindings.graph` in place. `saved` holds the variables and tables that the checkpoint will have."""

    def __init__(
        self, bindings: Bindings, tracer: Tracer, saved: Mapping[Resource, SavedState], trainable: Collection[Resource]
    ) -> None:
        self._graph = graph = bindings.graph
        assert graph.meta is not None
        self._meta, self._objects = graph.meta, graph.meta.object_graph_def
        self._saved, self._trainable = saved, trainable
        self._counterparts = dict(bindings.counterparts)
        self._numbers: dict[Bound, int] = {resource: n for n, resource in reversed(bindings.resources.items())}
        self._handles = top_level_resources(graph)
        self._tracer = tracer
        self._free: list[int] = []
        self._added_variables: set[int] = set()
        if not self._objects.nodes:
            self._add(messages.user_object())

    def remove(self, numbers: Collection[int]) -> None:
        """Remove objects, those that only they lead to, and the functions that nothing else needs."""
        objects, numbers = self._objects, set(numbers)
        for number, item in enumerate(objects.nodes):
            # Keras revives an optimizer with variables of its own making, and fails if the checkpoint lacks one.
            is_optimizer = "optimizer" in item.user_object.identifier.lower()
            if number and is_optimizer and any(child.node_id in numbers for child in item.children):
                numbers.add(number)
        for item in objects.nodes:
            for references, fields in (
                (item.children, ("node_id",)),
                (item.slot_variables, ("original_variable_node_id", "slot_variable_node_id")),
            ):
                for index in reversed(range(len(references))):
                    if any(getattr(references[index], field) in numbers for field in fields):
                        del references[index]
        self._close_gaps()
        reached = reachable_objects(objects)
        self._free = [number for number in reversed(range(len(objects.nodes))) if number not in reached]
        for number in self._free:
            objects.nodes[number].CopyFrom(proto.SavedObject(**messages.user_object()))
            self._counterparts.pop(number, None)
        self._numbers = {bound: number for bound, number in self._numbers.items() if number in reached}
        traces = {trace for number in reached for trace in traces_of(objects.nodes[number])}
        idle = [trace for trace in objects.concrete_functions if trace not in traces]
        for trace in idle:
            del objects.concrete_functions[trace]
        drop_functions(self._graph, self._graph.library if idle else ())
        for name in set(self._meta.meta_info_def.function_aliases).difference(self._graph.library):
            del self._meta.meta_info_def.function_aliases[name]

    def _close_gaps(self) -> None:
        """Renumber the lists of variables without gaps.

        The loader puts None for a missing index. That keeps the places in a user's list, but breaks `.variables`.
        """
        nodes = self._objects.nodes
        lists = {child.node_id for item in nodes for child in item.children if child.local_name in _VARIABLE_LISTS}
        for item in (nodes[number] for number in lists if 0 <= number < len(nodes)):
            if item.user_object.identifier == messages.LIST:
                for index, child in enumerate(item.children):
                    child.local_name = str(index)

    def add_state(self, setups: Iterable[Setup]) -> None:
        """Add each saved variable and table that has no object, and an object that runs each setup."""
        for resource in self._saved:
            self._number_of(resource)
        for setup in setups:
            owners = [each for each in sorted(setup.resources) if each in self._handles and each not in self._saved]
            trace = self._tracer.initializer(setup.ops)
            owner = next((self._number_of(each) for each in owners if each in trace.bound), None)
            if owner is None or "_initialize" in children(self._objects, owner):
                owner = self._add_resource(None)
            self._link(owner, "_initialize", self._add_function(trace))

    def add_signatures(self, keys: Iterable[str]) -> None:
        if SIGNATURES not in children(self._objects, 0):
            self._link(0, SIGNATURES, self._add(messages.user_object(messages.SIGNATURE_MAP)))
        for key in keys:
            assert key not in signature_objects(self._objects)
            self._link(children(self._objects, 0)[SIGNATURES], key, self._add_function(self._tracer.signature(key)))

    def list_variables(self) -> None:
        """Have the root's `variables` and `trainable_variables` list all, where they are lists or are missing."""
        objects = self._objects
        variables = [self._numbers[resource] for resource in self._saved if resource.is_variable]
        trainable = [number for number in variables if objects.nodes[number].variable.trainable]
        for name, chosen in (("variables", variables), ("trainable_variables", trainable)):
            listed = children(objects, 0).get(name)
            if listed is None:
                self._link(0, name, listed := self._add(messages.user_object(messages.LIST)))
                self._append(listed, chosen)
            elif objects.nodes[listed].user_object.identifier == messages.LIST:
                self._append(listed, [number for number in chosen if number in self._added_variables])

    def checkpoint_objects(self) -> proto.TrackableObjectGraph:
        """Return the object graph for the checkpoint, which tells the loader each object's keys."""
        saved = proto.TrackableObjectGraph()
        for number, item in enumerate(self._objects.nodes):
            counterpart = saved.nodes.add(children=item.children, slot_variables=item.slot_variables)
            if number in self._counterparts:
                counterpart.attributes.extend(self._counterparts[number].attributes)
                if self._counterparts[number].HasField("registered_saver"):
                    counterpart.registered_saver.CopyFrom(self._counterparts[number].registered_saver)
        return saved

    def _number_of(self, bound: Bound) -> int:
        if bound not in self._numbers:
            if isinstance(bound, Node):
                self._numbers[bound] = self._add({"constant": {"operation": bound.name}})
            elif isinstance(bound, str):
                self._numbers[bound] = self._add_asset(bound)
            elif bound.is_variable and bound in self._saved:
                self._numbers[bound] = self._add_variable(bound)
            else:  # A variable that only the init op assigns is created and filled as a table is.
                self._numbers[bound] = number = self._add_resource(self._handles[bound])
                if bound in self._saved:
                    self._make_saveable(number, self._saved[bound])
        return self._numbers[bound]

    def _add_variable(self, resource: Resource) -> int:
        node, (tensor,) = self._saved[resource]
        trainable = resource in self._trainable
        number = self._add(
            messages.variable_object(node.name, node.attrs["dtype"], declared_shape(node), trainable=trainable)
        )
        self._set_attribute(number, messages.variable_attribute(node.name, tensor.key))
        self._keep(number)
        self._added_variables.add(number)
        return number

    def _add_asset(self, name: str) -> int:
        index = [asset.filename for asset in self._meta.asset_file_def].index(name)
        return self._keep(self._add({"asset": {"asset_file_def_index": index}}))

    def _add_resource(self, handle: Node | None) -> int:
        number = self._add({"resource": {}})
        self._link(number, "_create_resource", self._add_function(self._tracer.creator(handle)))
        return self._keep(number)

    def _make_saveable(self, number: int, state: SavedState) -> None:
        functions = self._tracer.table_saver(state.node), self._tracer.table_restorer(state.node)
        saveable = self._objects.nodes[number].saveable_objects[_TABLE]
        saveable.save_function, saveable.restore_function = map(self._add_function, functions)
        self._set_attribute(number, {"name": _TABLE, "checkpoint_key": state.tensors[0].key.removesuffix("-keys")})

    def _set_attribute(self, number: int, attribute: Fields) -> None:
        self._counterparts[number] = proto.TrackableObjectGraph.TrackableObject(attributes=[attribute])

    def _add_function(self, trace: Trace) -> int:
        bound = list(map(self._number_of, trace.bound))
        described = proto.SavedConcreteFunction(bound_inputs=bound, **trace.description)
        self._objects.concrete_functions[trace.name].CopyFrom(described)
        return self._add({"bare_concrete_function": trace.as_object})

    def _keep(self, number: int) -> int:
        """Make an object reachable from the root, and return its number.

        The loader restores, and TensorFlow saves again, only what the root leads to by names.
        """
        holder = children(self._objects, 0).get(_STATE)
        if holder is None:
            self._link(0, _STATE, holder := self._add(messages.user_object(messages.LIST)))
        self._append(holder, [number])
        return number

    def _append(self, holder: int, numbers: Iterable[int]) -> None:
        items = self._objects.nodes[holder].children
        last = items[-1].local_name if items else ""
        for index, number in enumerate(numbers, max(len(items), int(last) + 1 if last.isdecimal() else 0)):
            self._link(holder, str(index), number)

    def _link(self, parent: int, name: str, child: int) -> None:
        self._objects.nodes[parent].children.add(node_id=child, local_name=name)

    def _add(self, fields: Fields) -> int:
        if not self._free:
            self._objects.nodes.add(**fields)
            return len(self._objects.nodes) - 1
        self._objects.nodes[self._free[-1]].CopyFrom(proto.SavedObject(**fields))
        return self._free.pop()
