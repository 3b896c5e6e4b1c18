"""How kernels reach state, functions and files. The runtime implements the protocol."""

from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, Protocol

from graphtool.diagnostics import OpError
from graphtool.opdefs.values import FunctionRef
from graphtool.tensors.arrays import Array


class Ref:
    """A mutable tensor: what a `_ref` edge carries. A kernel gets the Ref itself only for an input declared as one."""

    __slots__ = ("name", "value")

    def __init__(self, name: str, value: Array | None = None) -> None:
        self.name = name
        self.value = value

    def read(self) -> Array:
        if self.value is None:
            hint = "run its initializer first with `setup=`, or restore it with `checkpoint=`"
            raise OpError(f"attempting to use uninitialized value {self.name!r}", hint=hint, code="uninitialized")
        return self.value


class KernelContext(Protocol):
    """What a kernel gets when it has a keyword parameter named `context`."""

    @property
    def node_name(self) -> str:
        """The name of the running node."""

    @property
    def node_state(self) -> dict[str, Any]:
        """This node's own storage, such as a random stream's position. It lasts as long as the session."""

    @property
    def resources(self) -> dict[Hashable, Any]:
        """The session's variables, tables and queues, by (kind, container, shared name)."""

    def call(self, function: FunctionRef, arguments: Sequence[Array]) -> Sequence[Array]:
        """Run a library function."""

    def allowed_path(self, name: bytes, *, write: bool = False) -> Path:
        """Return the path of a file that the graph names, or raise OpError if the user has not allowed it."""

    def at_step_end(self, action: Callable[[], None]) -> None:
        """Have `action` called when the current step ends, however it ends."""

    def log(self, text: str) -> None:
        """Pass on what a Print op has to say."""
