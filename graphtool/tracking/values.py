"""Getting and setting a variable's value now, even while a function is being traced or a graph built."""

from typing import cast

from graphtool.authoring.tensors import EagerTensor
from graphtool.authoring.traced.func_graph import FuncGraph
from graphtool.authoring.variables import Variable
from graphtool.diagnostics import UsageError
from graphtool.graph.names import short_name
from graphtool.graph.scopes import activated, active_graph
from graphtool.tensors.arrays import Array, as_array


def value_of(variable: Variable) -> Array:
    """Return the value, not a copy. That of a graph's variable comes from the enclosing `with Session()`."""
    if variable.graph is not None:
        return as_array(variable.eval(), variable.dtype)
    with activated(None):
        return cast(EagerTensor, variable.read_value()).array


def set_value(variable: Variable, value: Array) -> None:
    if variable.initializer is not None:
        variable.initializer.run({variable.initial_value: value})
        return
    with activated(None):
        variable.assign(value)


def require_untraced(what: str) -> None:
    """Raise UsageError within a traced function.

    Python runs only while a function is traced, so the file would be written once, and with stale values.
    """
    if isinstance(active_graph(), FuncGraph):
        raise UsageError("bad-argument", f"{what} cannot be written from within a traced function")


def plain_name(variable: Variable) -> str:
    return short_name(variable.name)
