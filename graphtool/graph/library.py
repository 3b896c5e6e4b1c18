"""A graph's functions. Each stays a FunctionDef until its body is asked for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from google.protobuf.message import DecodeError, EncodeError

from graphtool import proto
from graphtool.diagnostics import GraphError, did_you_mean
from graphtool.graph.calls import functions_under, reachable_functions
from graphtool.graph.function_wire import decode_function, encode_function, instantiate
from graphtool.opdefs.registry import find_op
from graphtool.opdefs.spec import OpSpec
from graphtool.opdefs.values import FunctionRef

if TYPE_CHECKING:
    from graphtool.graph.function import Function
    from graphtool.graph.graph import Graph
    from graphtool.graph.node import Node

_MOST_NESTED_BYTES = 4096
_WRAPPING = "look for a function that wraps its own attr in every call"
Snapshot = tuple[int, int, int]  # The revision, and how many gradient entries there are of either kind.


class FunctionLibrary:
    """Iterating gives the functions' names, and `library[name]` a Function whose body can be edited in place.

    A stored FunctionDef is never changed, only replaced, so libraries can share them.
    """

    def __init__(self, owner: Graph) -> None:
        self.owner = owner
        self.revision = 0  # Counts the changes to functions, those inside their bodies too.
        self.edit_revision = 0  # Counts those that touch a function which was there already.
        self.repeats: list[proto.FunctionDef] = []  # A file's further definitions of a name that it has defined.
        self._definitions: dict[str, proto.FunctionDef] = {}
        self._functions: dict[str, Function] = {}
        self._specs: dict[str, OpSpec] = {}
        self._positions: dict[str, int] = {}  # They rise in the library's order.
        self._changed: dict[str, None] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._definitions)

    def __len__(self) -> int:
        return len(self._definitions)

    def __contains__(self, name: object) -> bool:
        return name in self._definitions

    def __getitem__(self, name: str) -> Function:
        if name not in self._functions:
            self._functions[name] = self._decoded(self.definition(name))
        return self._functions[name]

    def in_order(self, names: Iterable[str]) -> list[str]:
        """Return these functions in the library's order, in time that follows their number."""
        return sorted(names, key=self._positions.__getitem__)

    def note_change(self, name: str) -> None:
        """Record that a function was added, removed or edited."""
        self.revision += 1
        self.edit_revision += name in self._definitions
        self._changed[name] = None

    def take_changed(self) -> Iterable[str]:
        """Return the functions noted since the last call. The call graph's cache is the one caller."""
        changed, self._changed = self._changed, {}
        return changed

    def decoded_body(self, name: str) -> Graph | None:
        """Return a function's body if it has been asked for, and so may have been edited."""
        return self._functions[name].body if name in self._functions else None

    def definition(self, name: str) -> proto.FunctionDef:
        """Return a function's message, with any edits of its body. Do not change it."""
        if name not in self._definitions:
            hint = did_you_mean(name, self._definitions)
            raise GraphError("missing-function", f"function {name!r} is not in the graph's library", hint=hint)
        function = self._functions.get(name)
        if function is not None and function.stored_revision != function.body.revision:
            self._definitions[name] = encode_function(function)
            function.stored_revision = function.body.revision
            self._specs.pop(name, None)
        return self._definitions[name]

    def instance(self, reference: FunctionRef) -> Function:
        """Return the function to run for a call. One that declares attrs gets a fresh body with them filled in."""
        definition = self.definition(reference.name)
        if not definition.signature.attr:
            return self[reference.name]
        # A function that hands on its own function attr twice doubles it with each call.
        if sum(map(_nested_bytes, reference.attrs.values())) > _MOST_NESTED_BYTES:
            message = f"the functions in the attrs of a call of {reference.name!r} take over {_MOST_NESTED_BYTES} bytes"
            raise GraphError("too-large", message, hint=_WRAPPING)
        try:
            return self._decoded(instantiate(definition, reference.attrs), reference.attrs)
        except (DecodeError, EncodeError):
            message = f"the attrs of a call of {reference.name!r} nest more than 100 deep"
            raise GraphError("too-large", message, hint=_WRAPPING) from None

    def _decoded(self, definition: proto.FunctionDef, attrs: Mapping[str, proto.AttrValue] = {}) -> Function:
        revisions = self.revision, self.edit_revision
        function = decode_function(definition, self.owner, attrs)
        self.revision, self.edit_revision = revisions  # Decoding changes nothing.
        return function

    def find_spec(self, op: str) -> OpSpec | None:
        """Return the function or else the registered op of this name."""
        if op not in self._definitions:
            return find_op(op)
        if op not in self._specs:
            self._specs[op] = OpSpec(self._definitions[op].signature)
        return self._specs[op]

    def put(self, definition: proto.FunctionDef) -> None:
        """Add a function, or replace the one of its name."""
        name = definition.signature.name
        if name in self._definitions:
            self.owner.edit_revision += 1
        self.note_change(name)
        self._positions.setdefault(name, self.revision)
        self._definitions[name] = definition
        self._functions.pop(name, None)
        self._specs.pop(name, None)

    def add(self, function: Function) -> None:
        """Add a function that `Function.blank` began for this library. Its body can still be edited."""
        self.put(function.header)
        self._functions[function.name] = function

    def remove(self, names: Iterable[str]) -> None:
        """Remove functions, and the gradient entries that mention them."""
        removed = set(names)
        for name in removed:
            self.note_change(name)
            del self._definitions[name], self._positions[name]
            self._functions.pop(name, None)
            self._specs.pop(name, None)
        self.repeats = [repeat for repeat in self.repeats if repeat.signature.name not in removed]
        gradients = self.owner.header.library.gradient
        for index in reversed(range(len(gradients))):
            if not removed.isdisjoint((gradients[index].function_name, gradients[index].gradient_func)):
                del gradients[index]

    def load(self, message: proto.FunctionDefLibrary) -> None:
        """Take the functions out of a message, which keeps its gradient entries."""
        if not message.function:
            return
        taken = proto.FunctionDefLibrary(function=message.function)
        message.ClearField("function")
        for definition in taken.function:
            if definition.signature.name in self._definitions:
                self.repeats.append(definition)
            else:
                self.put(definition)

    def share(self, other: FunctionLibrary) -> None:
        """Take on another library's functions. Later edits in either leave the other alone."""
        for name in other:
            self.put(other.definition(name))
        self.repeats += other.repeats

    def store(self, graph_def: proto.GraphDef) -> None:
        if self._definitions:
            graph_def.library.function.extend([*map(self.definition, self._definitions), *self.repeats])

    def snapshot(self) -> Snapshot:
        entries = self.owner.header.library
        return self.revision, len(entries.gradient), len(entries.registered_gradients)

    def restore(self, snapshot: Snapshot) -> None:
        """Take back the functions and gradient entries added since the snapshot."""
        revision, gradients, registered = snapshot
        if (entries := self.owner.header.library).ByteSize():
            del entries.gradient[gradients:], entries.registered_gradients[registered:]
        self.remove([name for name, position in self._positions.items() if position > revision])

    def used_by(self, nodes: Iterable[Node]) -> list[str]:
        """Return the functions that these nodes need, directly or not, with their gradient functions."""
        gradients = {entry.function_name: entry.gradient_func for entry in self.owner.header.library.gradient}
        used = functions_under(nodes, self.owner)
        while more := ({gradients[name] for name in used if name in gradients} & self._definitions.keys()) - set(used):
            used = reachable_functions(self.owner, [*used, *more])
        return used


def _nested_bytes(value: proto.AttrValue) -> int:
    return sum(function.ByteSize() for function in (value.func, *value.list.func) if function.attr)


def all_graphs(graph: Graph) -> Iterator[Graph]:
    """Yield a top-level graph and then the body of each of its functions."""
    yield graph
    for name in list(graph.library):
        yield graph.library[name].body
