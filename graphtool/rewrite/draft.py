"""The working copy that a rewrite changes: what must survive in it, and what follows from its changes."""

from collections.abc import Collection
from functools import cached_property

from graphtool.diagnostics import Diagnostic, Severity, listing
from graphtool.graph.colocation import colocated_names, with_colocation_renamed
from graphtool.graph.effects import must_run
from graphtool.graph.function import BOUNDARY_OPS
from graphtool.graph.graph import Graph
from graphtool.graph.meta.collections import drop_object_graph
from graphtool.graph.meta.mentions import mentioned_nodes, rename_mentions
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model.idle_functions import drop_functions
from graphtool.model.object_graph.reader import own_functions
from graphtool.model.object_graph.traces import has_objects, lost_functions
from graphtool.model.state import pin_state
from graphtool.ops.traits import VARIABLES
from graphtool.rewrite.outcome import Rewritten, guarded
from graphtool.tensors.arrays import Array

_CONTEXTS = ("'cond_context'", "'while_context'")


class Draft:
    """A copy of a model. The original never changes, so a refusal loses nothing."""

    def __init__(self, original: Graph) -> None:
        self.original = original
        self.graph = original.clone()
        self.kept: set[Node] = set()  # Their names and values survive.
        self.wanted: set[Output] = set()  # The tensors of kept nodes that callers fetch.
        self.fed: set[Node] = set()  # Callers may give these other values, so nothing is known of them.
        self.setup: set[Node] = set()  # They save, restore or initialize, and stay as loaders know them.
        self.optional_inputs: set[Node] = set()  # Placeholders that go if nothing reads them in the end.
        self.changes: dict[str, list[str]] = {}
        self.warnings: list[Diagnostic] = []
        self.outputs: list[str] = []
        self.cuts: list[str] = []
        self.renamed: dict[str, str] = {}
        self.fixed: dict[str, Array] = {}
        self.is_unordered = False  # Whether nodes were added behind their readers.
        self._called_at_first = set(self.graph.library.used_by(self.graph))

    def note(self, change: str, *names: str) -> None:
        if names:
            self.changes.setdefault(change, []).extend(names)

    def warn(self, code: str, message: str, hint: str | None = None) -> None:
        self.warnings.append(Diagnostic(code, message, hint=hint, severity=Severity.WARNING))

    def bodies(self, *, in_use: bool = False) -> list[Graph]:
        """Return the top-level graph and the functions' bodies. One that declares attrs has no types to work with."""
        library = self.graph.library
        names = library.used_by(node for node in self.graph if node not in self.setup) if in_use else list(library)
        return [self.graph, *(library[name].body for name in names if not library.definition(name).signature.attr)]

    @cached_property
    def is_trainable(self) -> bool:
        """Whether someone may yet take gradients of the model."""
        return any(node.op in VARIABLES for node in self.graph)

    def needed(self) -> dict[Node, None]:
        """Return the top-level nodes that the kept ones need."""
        return ancestors(node for node in self.graph if node in self.kept)

    def must_stay(self, node: Node) -> bool:
        """Whether a node stays even if nothing reads it.

        TensorFlow runs a function's stateful ops whether or not a result needs them.
        """
        if node in self.kept or node.graph is self.graph:
            return node in self.kept
        return node.op in BOUNDARY_OPS or node.spec is None or must_run(node)

    def sweep(self, body: Graph, candidates: Collection[Node] | None = None) -> list[Node]:
        """Remove and return what is no longer needed: among the candidates and their ancestors, or else anywhere."""
        searched: Collection[Node] = body if candidates is None else ancestors(candidates)
        needed = ancestors(node for node in body if node not in searched or self.must_stay(node)) if searched else {}
        if idle := [node for node in searched if node not in needed and node in body]:
            body.remove_nodes(idle)
        return idle

    def drop_object_graph(self, *, bare: bool = False) -> None:
        """Let go of the objects now, so that their functions are free to go. Saving a SavedModel writes new ones."""
        graph = self.graph
        if graph.meta is not None and has_objects(graph):
            if not bare:
                pin_state(graph)
            if names := own_functions(graph.meta.object_graph_def).values():
                self.warnings.append(lost_functions(names))
            drop_object_graph(graph.meta)

    def finish(self) -> Rewritten:
        """Bring all mentions of nodes up to date. Raises GraphError if a valid graph has become invalid."""
        self._follow_mentions()
        if self.graph.library:
            drop_functions(self.graph, self._called_at_first)
        for body in self.bodies() if self.changes else ():
            self._forget_colocations(body)
        if self.is_unordered:  # Some converters read a file in one pass.
            order = ancestors(self.graph)
            self.graph.remove_nodes(order)
            self.graph.adopt(order)
        faults = guarded(self.original, self.graph)
        correspondence = tuple(self.outputs), tuple(self.cuts), self.renamed, self.fixed
        return Rewritten(self.original, self.graph, self.changes, tuple(self.warnings), faults, *correspondence)

    def _follow_mentions(self) -> None:
        meta = self.graph.meta
        if meta is None:
            return
        gone = [name for name in mentioned_nodes(meta) if name in self.original and name not in self.graph]
        lost = rename_mentions(meta, dict.fromkeys(gone)) if gone else []
        # The contexts only serve to build more ops inside a branch or a loop.
        if lost := [phrase for phrase in lost if not phrase.endswith(_CONTEXTS)]:
            phrases = ", ".join(lost[:8]) + (f" and {len(lost) - 8:,} more" if len(lost) > 8 else "")
            self.warn("lost-mention", f"dropped with their nodes: {phrases}", f"gone are {listing(gone, 3)}")

    def _forget_colocations(self, body: Graph) -> None:
        for node in body:
            if "_class" in node.attrs.entries:
                absent = (name for name in colocated_names(node.attrs) if name not in body)
                if gone := {name: None for name in absent if body is not self.graph or name in self.original}:
                    body.update_node(node, attrs=with_colocation_renamed(node.attrs, gone))
