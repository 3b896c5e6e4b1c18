"""What a running kernel can reach: the session's state, its files and the graph's functions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from graphtool.diagnostics import OpError
from graphtool.graph.node import Node
from graphtool.opdefs.values import FunctionRef
from graphtool.runtime.files import FileAccess
from graphtool.runtime.limits import running_step
from graphtool.runtime.planning.program import Program
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType

Types = tuple[DType, ...]


@dataclass
class Environment:
    """The part of a session that outlives its plans."""

    resources: dict[Hashable, Any]
    files: FileAccess
    log: Callable[[str], None]
    node_states: dict[Node, dict[str, Any]] = field(default_factory=dict)
    original_of: Callable[[Node], Node] = lambda node: node  # A copy of a node shares its state.
    wrap_kernel: Callable[[Node, Callable[..., Sequence[Any]]], Callable[..., Sequence[Any]]] | None = None


class Callee(NamedTuple):
    """A compiled library function."""

    name: str
    program: Program
    argument_dtypes: Types
    result_dtypes: Types

    def call(self, arguments: Sequence[Array]) -> Sequence[Array]:
        running = running_step.get()
        running.enter_call(self.name)
        results = self.program.run(*arguments)
        running.depth -= 1
        return results


class NodeContext:
    """The `KernelContext` of one node."""

    def __init__(self, node: Node, environment: Environment, compile_function: Callable[[FunctionRef], Callee]) -> None:
        self.node_name = node.name
        self.node_state = environment.node_states.setdefault(environment.original_of(node), {})
        self.resources = environment.resources
        self.signature = node.signature
        self.own_function = FunctionRef(node.op, {name: attr.message for name, attr in node.attrs.entries.items()})
        self._environment = environment
        self._compile_function = compile_function
        self._callees: dict[int, tuple[FunctionRef, Callee]] = {}  # By identity, since attrs make it unhashable.

    def callee(self, function: FunctionRef, takes: Types | None = None, gives: Types | None = None) -> Callee:
        """Return a function, compiled on first use. It must take and give these types, where they are stated."""
        if id(function) not in self._callees:
            callee = self._compile_function(function)
            _require_types(function, "takes", callee.argument_dtypes, takes)
            _require_types(function, "gives", callee.result_dtypes, gives)
            self._callees[id(function)] = function, callee
        return self._callees[id(function)][1]

    def call(self, function: FunctionRef, arguments: Sequence[Array]) -> Sequence[Array]:
        callee = self._compile_function(function)
        if len(arguments) != len(callee.argument_dtypes):
            raise OpError(f"function {callee.name!r} takes {len(callee.argument_dtypes)} inputs, not {len(arguments)}")
        return callee.call(arguments)

    def allowed_path(self, name: bytes, *, write: bool = False) -> Path:
        return self._environment.files.path(name, write=write)

    def at_step_end(self, action: Callable[[], None]) -> None:
        running_step.get().endings.append(action)

    def log(self, text: str) -> None:
        self._environment.log(text)


def _require_types(function: FunctionRef, verb: str, declared: Types, expected: Types | None) -> None:
    if expected is not None and declared != tuple(dtype.base for dtype in expected):
        message = f"function {function.name!r} {verb} {list(declared)}, but the node has {list(expected)}"
        raise OpError(message, code="type-mismatch")
