"""The loop frames of v1 control flow: which loop each node's outputs live in."""

from __future__ import annotations

from collections.abc import Iterable

from graphtool.diagnostics import Diagnostic
from graphtool.graph.node import Node
from graphtool.graph.traversal import SourcesOf
from graphtool.ops.traits import ENTERS, EXITS, MERGES


class Frame:
    """One loop, or the root outside all loops."""

    def __init__(self, name: str = "", parent: Frame | None = None) -> None:
        self.name = name
        self.parent = parent
        self.children: dict[str, Frame] = {}

    def child(self, name: str) -> Frame:
        return self.children.get(name) or self.children.setdefault(name, Frame(name, self))

    def __str__(self) -> str:
        return f"frame {self.name!r}" if self.parent else "no loop"


class Frames:
    """The frames of nodes given in the order of `ancestors`. An Enter is in its loop, and an Exit outside its own."""

    def __init__(self, order: Iterable[Node], sources_of: SourcesOf = Node.sources) -> None:
        self.root = Frame()
        self.of: dict[Node, Frame] = {}
        self.faults: list[Diagnostic] = []
        self._sources_of = sources_of
        for node in order:
            frame = self._shared_frame(node)
            if frame is not None and node.op in ENTERS:
                frame = frame.child(node.attrs.of_kind("frame_name", "string", ""))
            elif frame is not None and node.op in EXITS:
                if frame.parent is None:
                    self.faults.append(Diagnostic("frame-mismatch", "it leaves a loop but is in none", node.location))
                frame = frame.parent
            if frame is not None:  # What follows a fault has no frame, so that one cause gives one finding.
                self.of[node] = frame
        for merge in [node for node in self.of if node.op in MERGES]:
            self._shared_frame(merge)  # Now with the edges that close its loop.

    def _shared_frame(self, node: Node) -> Frame | None:
        sources = list(self._sources_of(node))
        placed = [source for source in sources if source in self.of]
        for source in placed:
            if self.of[source] is not self.of[placed[0]]:
                first, other = (f"{end.name!r} is in {self.of[end]}" for end in (placed[0], source))
                hint = "a value enters a loop through an Enter node, and leaves it through an Exit"
                if "Const" in (placed[0].op, source.op):
                    hint = "`graphtool repair` puts a constant that has lost its control edge back in its loop"
                message = f"it has inputs from different frames: {first}, but {other}"
                self.faults.append(Diagnostic("frame-mismatch", message, node.location, hint))
                return None
        return self.of[placed[0]] if placed else None if sources else self.root
