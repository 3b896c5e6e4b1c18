"""Matching a checkpoint's objects with the program's, both now and as more are made."""

import itertools
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from graphtool import proto
from graphtool.authoring.variables import Variable
from graphtool.checkpoint.reader import Checkpoint as Reader
from graphtool.diagnostics import Diagnostic, FileError, GraphError
from graphtool.model.object_graph.reader import VARIABLE_VALUE
from graphtool.tensors.shapes import compatible, format_shape
from graphtool.tracking.base import Trackable, children_of
from graphtool.tracking.object_graph import ObjectGraph, Slot
from graphtool.tracking.optimizer import Optimizer
from graphtool.tracking.values import plain_name, set_value

# Old Keras stored each layer's configuration, which restoring has never needed.
_IGNORED_ATTRIBUTE = "OBJECT_CONFIG_JSON"

_serials = itertools.count()
# By a variable's id, the newest restoration that reached it. An older one that is still pending must not undo that.
_newest: dict[int, int] = {}


class Restoration:
    """One reading of a checkpoint. It lives as long as some object awaits a child from it."""

    def __init__(self, reader: Reader, saved: proto.TrackableObjectGraph) -> None:
        self.reader = reader
        self.matched: dict[int, Any] = {}  # By the number of the checkpoint's object.
        self.restored: dict[str, Variable] = {}  # By key.
        self._nodes = saved.nodes
        self._serial = next(_serials)
        self._slots_at: dict[int, list[Slot]] = defaultdict(list)
        for number, node in enumerate(self._nodes):
            for slot in node.slot_variables:
                entry = Slot(number, slot.original_variable_node_id, slot.slot_name, slot.slot_variable_node_id)
                self._slots_at[entry.optimizer].append(entry)
                self._slots_at[entry.variable].append(entry)
        self._require_sound()

    def unused_keys(self) -> list[str]:
        attributes = (attribute for node in self._nodes for attribute in node.attributes)
        keys = (attribute.checkpoint_key for attribute in attributes if attribute.name != _IGNORED_ATTRIBUTE)
        return [key for key in keys if key not in self.restored]

    def match(self, number: int, *owners: Any) -> None:
        """Restore an object, and all below it, from the checkpoint's object of this number.

        Further `owners` add their children to those of the first. All values are checked before any is assigned.
        """
        found, awaited = self._walk(number, owners)
        new_slots = dict(self._match_slots(found))
        targets = {key: item for at, item in found.items() if isinstance(item, Variable) and (key := self._key(at))}
        keys = [*targets, *new_slots]
        if faults := [*self.reader.missing_keys(keys), *self._mismatches(targets)]:
            raise GraphError.of(faults)
        with self.reader.all_damage_named(keys):
            values = {key: self.reader[key] for key in keys}
        self.matched |= found
        for key, slot in new_slots.items():
            optimizer, variable = self.matched[slot.optimizer], self.matched[slot.variable]
            targets[key] = self.matched[slot.slot] = optimizer.add_slot(variable, slot.name, values[key])
        for key, variable in targets.items():
            self._assign(variable, values.pop(key))
            self.restored[key] = variable
        for owner, name, child in awaited:
            owner._await_child(name, partial(self.match, child))

    def _walk(self, start: int, roots: Sequence[Any]) -> tuple[dict[int, Any], list[tuple[Trackable, str, int]]]:
        found: dict[int, Any] = {}
        awaited = []
        queue = [(start, roots)]
        for number, owners in queue:  # It grows while it is read.
            if number in found or number in self.matched:
                continue
            found[number] = owners[0]
            children = {name: child for owner in owners for name, child in children_of(owner).items()}
            for reference in self._nodes[number].children:
                name, child = reference.local_name, reference.node_id
                if name in children:
                    queue.append((child, [children[name]]))
                else:
                    awaited += [(owner, name, child) for owner in owners if isinstance(owner, Trackable)]
        return found, awaited

    def _match_slots(self, found: dict[int, Any]) -> Iterator[tuple[str, Slot]]:
        """Add to `found` the slots whose optimizer and variable are now both known. Yield those yet to be made."""
        for slot in dict.fromkeys(slot for number in found for slot in self._slots_at.get(number, ())):
            optimizer, variable = (found.get(at, self.matched.get(at)) for at in (slot.optimizer, slot.variable))
            if isinstance(optimizer, Optimizer) and isinstance(variable, Variable) and (key := self._key(slot.slot)):
                if (existing := optimizer._find_slot(variable, slot.name)) is None:
                    yield key, slot
                else:
                    found[slot.slot] = existing

    def _key(self, number: int) -> str | None:
        attributes = self._nodes[number].attributes
        return next((attribute.checkpoint_key for attribute in attributes if attribute.name == VARIABLE_VALUE), None)

    def _mismatches(self, targets: dict[str, Variable]) -> Iterator[Diagnostic]:
        for key, variable in targets.items():
            entry, shape = self.reader.entries.get(key), variable.shape.dims
            if entry is not None and (entry.dtype is not variable.dtype or not compatible(shape, entry.shape)):
                message = f"{key!r} is {entry}, but its variable is {variable.dtype} {format_shape(shape)}"
                hint = "the checkpoint seems to be of another version of the model"
                yield Diagnostic("checkpoint-mismatch", message, self.reader.location, hint)

    def _assign(self, variable: Variable, value: Any) -> None:
        if id(variable) not in _newest:
            weakref.finalize(variable, _newest.pop, id(variable), None)
        if _newest.get(id(variable), -1) < self._serial:
            _newest[id(variable)] = self._serial
            set_value(variable, value)

    def _require_sound(self) -> None:
        children = [child.node_id for node in self._nodes for child in node.children]
        slots = [number for slots in self._slots_at.values() for slot in slots for number in (slot.variable, slot.slot)]
        if not all(0 <= number < len(self._nodes) for number in (0, *children, *slots)):
            message = "the object graph mentions objects that it does not have"
            raise FileError("damaged-checkpoint", message, self.reader.location)


def keyed_by_name(objects: ObjectGraph, reader: Reader) -> proto.TrackableObjectGraph:
    """Return the object graph that a TensorFlow 1 checkpoint lacks: the program's own, with names for keys."""
    saved = objects.as_proto()
    for number, variable in objects.variables():
        if plain_name(variable) in reader:
            saved.nodes[number].attributes[0].checkpoint_key = plain_name(variable)
        else:
            del saved.nodes[number].attributes[:]
    return saved
