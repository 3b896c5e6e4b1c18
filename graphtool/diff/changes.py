"""One difference between two models."""

from typing import Literal, NamedTuple

Subject = Literal[
    "node", "op", "edge", "device", "attr", "weight", "function", "signature", "asset", "tensor", "result"
]
Verb = Literal["added", "removed", "changed", "renamed"]


class Change(NamedTuple):
    """`name` is that of the node, variable, function, signature, asset or tensor; `function` is where a node is."""

    verb: Verb
    subject: Subject
    name: str
    detail: str = ""
    function: str | None = None
    largest: float | None = None  # The greatest absolute difference of a weight or a result, where it is finite.
    is_breaking: bool = False  # Whether callers of the first model fail on the second, or are misled by it.

    def __str__(self) -> str:
        where = f" in function {self.function!r}" if self.function is not None else ""
        of_node = " of node" if self.subject in ("op", "edge", "device", "attr") else ""
        return f"{self.verb} {self.subject}{of_node} {self.name!r}{where}" + (f": {self.detail}" if self.detail else "")
