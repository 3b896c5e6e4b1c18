"""The objects that a root reaches, numbered and keyed as TensorFlow does it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from graphtool import proto
from graphtool.authoring.variables import Variable
from graphtool.checkpoint.entries import Entry
from graphtool.checkpoint.objects import OBJECT_GRAPH_KEY
from graphtool.diagnostics import Diagnostic, GraphError
from graphtool.model.object_graph.messages import escaped, variable_attribute
from graphtool.model.object_graph.reader import ATTRIBUTES, VARIABLE_VALUE
from graphtool.tensors.arrays import boxed
from graphtool.tracking.base import Trackable, children_of
from graphtool.tracking.optimizer import Optimizer
from graphtool.tracking.values import plain_name, value_of


class Slot(NamedTuple):
    """The numbers of an optimizer, a variable, and the slot that the first keeps for the second."""

    optimizer: int
    variable: int
    name: str
    slot: int


class ObjectGraph:
    """`objects` are in breadth-first order from the root, and then come the slots. An object's number is its index."""

    def __init__(self, root: Any, children: Callable[[Any], Mapping[str, Any]] = children_of) -> None:
        self.objects: list[Any] = []
        self.children: list[dict[str, int]] = []
        self.slots: list[Slot] = []
        self._numbers: dict[int, int] = {}
        self._homes: list[tuple[int | None, str]] = []  # An object's first parent, and the rest of its path.
        self.add(root, None, "")
        for number, item in enumerate(self.objects):  # It grows while it is read.
            self.children[number] = {
                name: self.add(child, number, escaped(name)) for name, child in children(item).items()
            }
        for number, optimizer in [item for item in enumerate(self.objects) if isinstance(item[1], Optimizer)]:
            for variable, name, slot in optimizer._all_slots():
                if (owner := self.number_of(variable)) is not None:
                    step = f".OPTIMIZER_SLOT/{self.path(number)}/{escaped(name)}"
                    self.slots.append(Slot(number, owner, name, self.add(slot, owner, step)))

    def add(self, item: Any, parent: int | None, step: str) -> int:
        """Return an object's number, which is the next one if it is new."""
        if id(item) not in self._numbers:
            self._numbers[id(item)] = len(self.objects)
            self.objects.append(item)
            self.children.append({})
            self._homes.append((parent, step))
        return self._numbers[id(item)]

    def number_of(self, item: Any) -> int | None:
        return self._numbers.get(id(item))

    def path(self, number: int) -> str:
        """Return the shortest path from the root."""
        steps = []
        parent, step = self._homes[number]
        while parent is not None:
            steps.append(step)
            parent, step = self._homes[parent]
        return "/".join(reversed(steps))

    def variables(self) -> Iterator[tuple[int, Variable]]:
        return ((number, item) for number, item in enumerate(self.objects) if isinstance(item, Variable))

    def key(self, number: int) -> str:
        return f"{self.path(number)}{ATTRIBUTES}{VARIABLE_VALUE}"

    def require_saveable(self) -> None:
        """Raise a GraphError that names every container whose checkpoint could not be restored."""
        hint = "only append to a list of trackables, and use string keys; if it need not be saved, mark it NoDependency"
        faults = [
            Diagnostic("unsaveable", f"unable to save {self.path(number) or 'the root'!r}: {reason}", hint=hint)
            for number, item in enumerate(self.objects)
            if isinstance(item, Trackable) and (reason := item._why_unsaveable())
        ]
        if faults:
            raise GraphError.of(faults)

    def as_proto(self) -> proto.TrackableObjectGraph:
        message = proto.TrackableObjectGraph()
        for children in self.children:
            node = message.nodes.add()
            for name, child in children.items():
                node.children.add(node_id=child, local_name=name)
        for number, variable in self.variables():
            message.nodes[number].attributes.add(**variable_attribute(plain_name(variable), self.key(number)))
        for slot in self.slots:
            message.nodes[slot.optimizer].slot_variables.add(
                original_variable_node_id=slot.variable, slot_name=slot.name, slot_variable_node_id=slot.slot
            )
        return message

    def tensors(self) -> dict[str, Entry]:
        """Return the checkpoint's content."""
        tensors = {self.key(number): Entry.of(value_of(item), item.dtype) for number, item in self.variables()}
        return tensors | {OBJECT_GRAPH_KEY: Entry.of(boxed(self.as_proto().SerializeToString()))}
