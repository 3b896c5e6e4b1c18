"""Variables on resource handles."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Self
from weakref import WeakValueDictionary, finalize

from graphtool.authoring import eager
from graphtool.authoring.applying import apply_op, raw_ops
from graphtool.authoring.basics import group
from graphtool.authoring.conversion import as_tensor
from graphtool.authoring.emitting import building_in, graph_for
from graphtool.authoring.errors import BuildError
from graphtool.authoring.initial_values import guarded, lifted
from graphtool.authoring.specs import TensorShape
from graphtool.authoring.symbolic import Operation, SymbolicTensor
from graphtool.authoring.tensors import EagerTensor, NumberLike, Tensor
from graphtool.authoring.traced.func_graph import FuncGraph, init_scope
from graphtool.diagnostics import GraphError
from graphtool.graph.default import get_default_graph
from graphtool.graph.graph import Graph
from graphtool.graph.names import short_name
from graphtool.graph.node import Output
from graphtool.graph.scopes import NewNodes, active_graph, current_scope, named
from graphtool.ops.facts import Content
from graphtool.ops.families.state import variables as cells
from graphtool.ops.families.state.handles import DEFAULT_CONTAINER
from graphtool.ops.traits import VARIABLES
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array, boxed

_shared_eagerly: WeakValueDictionary[tuple[str, str], Variable] = WeakValueDictionary()


class Variable(NumberLike):
    """A tensor whose value can be changed. Ops read it when they are given it.

    Made outside any graph it holds its value at once, and traced functions capture its `handle`. Made in a graph it is
    a VarHandleOp, which a Session fills by running `initializer`. Made in a traced function it belongs outside it.
    `initial_value` may be a callable. A `shape` with unknown parts allows values of several shapes.
    Its identity is (`container`, `shared_name`): naming one that another variable has raises GraphError.

    >>> import graphtool
    >>> count = graphtool.Variable(1, name="count")
    >>> int(count.assign_add(2).numpy())
    3
    """

    def __init__(
        self,
        initial_value: Any,
        trainable: bool | None = None,
        *,
        name: str | None = None,
        dtype: Any = None,
        shape: Any = None,
        validate_shape: bool = True,
        collections: Iterable[str] | None = None,
        container: str | None = None,
        shared_name: str | None = None,
    ) -> None:
        if initial_value is None:
            raise BuildError("bad-argument", "a variable needs an initial value")
        self.trainable = trainable is None or bool(trainable)
        tracing = active_graph()
        self.container = container or current_scope(tracing).container
        with init_scope():
            self.graph = graph = graph_for([initial_value])  # None for one that holds its own value.
            with building_in(graph), named(graph, name or "Variable") as scope:
                self.name = f"{scope[:-1]}:0"
                value = lifted(initial_value() if callable(initial_value) else initial_value)
                self.initial_value = guarded(as_tensor(value, dtype and dtypes.as_dtype(dtype).base, "initial_value"))
                self.dtype = self.initial_value.dtype.base
                own_shape = self.initial_value.shape if validate_shape else TensorShape(None)
                self._shape = own_shape if shape is None else TensorShape(shape)
                self._require_shape_of(self.initial_value)
                self.handle: Tensor = (
                    self._eager_handle(shared_name) if graph is None else self._node(graph, shared_name)
                )
                self.initializer: Operation | None = self._update("AssignVariableOp", self.initial_value, "Assign")
                self._snapshot = None if graph is None else self.read_value("Read")
        if graph is not None:
            keys = ["variables"] if collections is None else list(collections)
            graph.add_to_collections(keys + ["trainable_variables"] * self.trainable, self)
        else:
            del self.initial_value  # It would keep the first value alive for good.
        for enclosing in tracing.nesting() if isinstance(tracing, FuncGraph) else ():
            enclosing.created_variables += 1

    def _eager_handle(self, shared_name: str | None) -> EagerTensor:
        """Return the handle of an eager variable.

        Without a shared name the handle alone holds the value, so any number of variables may have one name.
        """
        self.shared_name = shared_name
        cell = cells.Variable(short_name(self.name))
        if shared_name:
            identity = self.container or DEFAULT_CONTAINER, shared_name
            if _shared_eagerly.setdefault(identity, self) is not self:
                raise _clash(*identity)
            cell = cells.variable_cell(eager.STATE.resources, *identity)
            finalize(self, eager.STATE.resources.pop, ("variable", *identity), None)
        return EagerTensor(boxed(cell), dtypes.resource, (Content(self.dtype, self._shape.dims),))

    def _node(self, graph: Graph, shared_name: str | None) -> SymbolicTensor:
        name, taken = short_name(self.name), graph.attachment(_Identities).current()
        container = self.container or DEFAULT_CONTAINER
        if (container, shared_name) in taken:
            raise _clash(container, shared_name)
        self.shared_name, suffix = shared_name or name, 0
        while (container, self.shared_name) in taken:  # An imported variable keeps its shared name under any prefix.
            self.shared_name = f"{name}_{(suffix := suffix + 1)}"
        handle: SymbolicTensor = raw_ops.VarHandleOp(
            dtype=self.dtype, shape=self._shape, container=self.container, shared_name=self.shared_name, name=f"{name}/"
        )
        return handle

    @property
    def shape(self) -> TensorShape:
        return self._shape

    @property
    def op(self) -> Operation:
        """The VarHandleOp of a variable in a graph."""
        if not isinstance(self.handle, SymbolicTensor):
            raise AttributeError(f"variable {self.name!r} was made outside any graph, so it has no op")
        return self.handle.op

    def read_value(self, name: str | None = None) -> Tensor:
        """Return the value at this point. Later updates leave it as it is."""
        with self._in_use():
            value: Tensor = raw_ops.ReadVariableOp(resource=self.handle, dtype=self.dtype, name=name)
            return value

    def value(self) -> Tensor:
        return self.read_value()

    def sparse_read(self, indices: Any, name: str | None = None) -> Tensor:
        """Return these rows."""
        with self._in_use():
            rows: Tensor = raw_ops.ResourceGather(resource=self.handle, indices=indices, dtype=self.dtype, name=name)
            return rows

    def is_initialized(self, name: str | None = None) -> Tensor:
        with self._in_use():
            answer: Tensor = raw_ops.VarIsInitializedOp(resource=self.handle, name=name)
            return answer

    def numpy(self) -> Any:
        """Return a copy of the value of a variable that was made outside any graph."""
        return (self.read_value() if self._snapshot is None else self._snapshot).numpy()

    def eval(self, feed_dict: Mapping[Any, Any] | None = None, session: Any = None) -> Any:
        """Return the value in `session`, by default that of the enclosing `with Session()`."""
        return SymbolicTensor.of(self.as_graph_element()).eval(feed_dict, session)

    def assign(self, value: Any, *, name: str | None = None, read_value: bool = True) -> Any:
        """Set the value, which must fit the dtype and shape.

        Outside any graph, returns the variable. In one, returns the new value, or without `read_value` the operation.
        """
        return self._updated("AssignVariableOp", value, name, read_value)

    def assign_add(self, delta: Any, *, name: str | None = None, read_value: bool = True) -> Any:
        """Add to the value; see `assign`."""
        return self._updated("AssignAddVariableOp", delta, name, read_value)

    def assign_sub(self, delta: Any, *, name: str | None = None, read_value: bool = True) -> Any:
        """Subtract from the value; see `assign`."""
        return self._updated("AssignSubVariableOp", delta, name, read_value)

    def _updated(self, op: str, value: Any, name: str | None, read_value: bool) -> Any:
        with self._in_use():
            operation = self._update(op, value, name)
            if operation is None or not read_value:
                return self if read_value else operation
            with operation.graph.control_dependencies([operation]):
                return self.read_value()

    def _update(self, op: str, value: Any, name: str | None) -> Operation | None:
        tensor = as_tensor(value, self.dtype)
        self._require_shape_of(tensor)
        operation: Operation | None = apply_op(op, name, resource=self.handle, value=tensor)
        return operation

    def _require_shape_of(self, value: Tensor) -> None:
        if not self._shape.is_compatible_with(value.shape):
            message = f"variable {self.name!r} has shape {self._shape}, which is incompatible with {value.shape}"
            raise GraphError("shape-mismatch", message)

    def _in_use(self) -> AbstractContextManager[None]:
        graph = graph_for([self])
        if isinstance(graph, FuncGraph):
            graph.watch_variable(self)
        return building_in(graph)

    def as_graph_element(self) -> Output:
        """Return the read that a Session fetches or feeds in its place."""
        if not isinstance(self._snapshot, SymbolicTensor):
            message = f"variable {self.name!r} was made outside any graph"
            raise BuildError("out-of-scope", message, hint="its value is `variable.numpy()`")
        return self._snapshot.output

    def _compares_elements(self, other: object) -> bool:
        """Two variables are equal only if they are one, so that lists of them can be searched and compared."""
        return self.graph is None and not isinstance(other, Variable)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.read_value().__array__(dtype)

    def __deepcopy__(self, _memo: Any) -> Self:
        name = short_name(self.name)
        return type(self)(self.numpy(), self.trainable, name=name, dtype=self.dtype, shape=self._shape)

    def __repr__(self) -> str:
        return f"<Variable {self.name!r} shape={self._shape} dtype={self.dtype}>"


def global_variables_initializer() -> Operation | None:
    """Return an operation that gives the default graph's variables their initial values."""
    return group([variable.initializer for variable in get_default_graph().get_collection("variables")], name="init")


class _Identities:
    """The (container, shared name) of each variable in a graph, built or imported."""

    def __init__(self, graph: Graph) -> None:
        self._new_nodes = NewNodes(graph)
        self._taken: set[tuple[str, str]] = set()

    def current(self) -> set[tuple[str, str]]:
        for node in self._new_nodes.take():
            if node.op in VARIABLES:
                container = node.attrs.get("container") or DEFAULT_CONTAINER
                self._taken.add((container, node.attrs.get("shared_name") or node.name))
        return self._taken


def _clash(container: str, shared_name: str | None) -> GraphError:
    message = f"a variable with shared name {shared_name!r} exists already in container {container!r}"
    return GraphError("duplicate-name", message, hint="use that variable, or choose another name or container")
