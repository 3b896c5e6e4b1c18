"""The methods of Graph that TensorFlow users type: scopes, collections and look-ups."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, cast

from graphtool.diagnostics import GraphError
from graphtool.graph.names import split_name
from graphtool.graph.scopes import colocated, current_scope, merged_device, named, scoped, waiting_for

if TYPE_CHECKING:
    from graphtool.authoring.symbolic import Operation, SymbolicTensor
    from graphtool.graph.graph import ElementLike, Graph


class BuilderMethods:
    """Scopes apply to the ops that Python code builds in the graph, in the thread that entered them."""

    collections: dict[str, list[Any]]

    @property
    def _graph(self) -> Graph:
        return cast("Graph", self)

    def name_scope(self, name: str | None) -> AbstractContextManager[str]:
        """Put new ops under a fresh scope, and yield it with its "/". That string enters it again; None leaves all."""
        return named(self._graph, name)

    def get_name_scope(self) -> str:
        """Return the current name scope, without a final "/"."""
        return current_scope(self._graph).name

    def device(self, device_name: str | None) -> AbstractContextManager[None]:
        """Pin new ops to a device. Parts that it leaves open come from the enclosing block; None clears them."""
        return scoped(self._graph, device=merged_device(current_scope(self._graph).device, device_name))

    def container(self, container_name: str) -> AbstractContextManager[None]:
        """Put new variables, tables and queues in this container."""
        return scoped(self._graph, container=container_name)

    def colocate_with(self, op: ElementLike | None, ignore_existing: bool = False) -> AbstractContextManager[None]:
        """Colocate new ops with an op, tensor or variable, whose device they take."""
        return colocated(self._graph, op, ignore_existing=ignore_existing)

    def control_dependencies(self, control_inputs: Iterable[Any] | None) -> AbstractContextManager[None]:
        """Make new ops wait for these ops or tensors, besides those of enclosing blocks; None clears those."""
        return waiting_for(self._graph, control_inputs)

    def add_to_collection(self, name: str, value: Any) -> None:
        """Append any Python value to a collection. Those of a loaded file are in `meta`, not here."""
        self.get_collection_ref(name).append(value)

    def add_to_collections(self, names: str | Iterable[str], value: Any) -> None:
        """Append a value to each of these collections, once."""
        for name in [names] if isinstance(names, str) else dict.fromkeys(names):
            self.add_to_collection(name, value)

    def get_collection(self, name: str, scope: str | None = None) -> list[Any]:
        """Return a new list of a collection's values, or of those whose `name` starts with the pattern `scope`."""
        values = self.collections.get(name, ())
        return [item for item in values if scope is None or (hasattr(item, "name") and re.match(scope, item.name))]

    def get_collection_ref(self, name: str) -> list[Any]:
        """Return the collection itself."""
        return self.collections.setdefault(name, [])

    def get_all_collection_keys(self) -> list[str]:
        """Return the names of the collections that hold something."""
        return [name for name, values in self.collections.items() if values]

    def clear_collection(self, name: str) -> None:
        """Empty a collection."""
        self.collections.pop(name, None)

    # These three hand out the builder's objects, so they alone reach up the layers, and only when called.

    def get_operations(self) -> list[Operation]:
        """Return every node as an operation, in file order."""
        from graphtool.authoring.symbolic import Operation

        return list(map(Operation.of, self._graph))

    def get_operation_by_name(self, name: str) -> Operation:
        """Return the operation "a". Raises GraphError, with the nearest names, if there is none."""
        from graphtool.authoring.symbolic import Operation

        node, port = split_name(name)
        if port is not None:
            raise GraphError("unknown-name", f"{name!r} is not the name of an operation", hint=f"write {node!r}")
        return Operation.of(self._graph[name])

    def get_tensor_by_name(self, name: str) -> SymbolicTensor:
        """Return the tensor "a:0". Raises GraphError, with the nearest names, if there is none."""
        from graphtool.authoring.symbolic import SymbolicTensor

        output = self._graph.output(name)
        if split_name(name)[1] != output.port:
            raise GraphError(
                "unknown-name", f"{name!r} names an operation, not a tensor", hint=f"write {output.name!r}"
            )
        return SymbolicTensor.of(output)
