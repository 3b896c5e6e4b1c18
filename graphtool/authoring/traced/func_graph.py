"""The graph that a Python function is traced into, and how it reaches what lies outside it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from graphtool.authoring import eager
from graphtool.authoring.errors import BuildError
from graphtool.authoring.specs import TensorSpec
from graphtool.authoring.structure import flatten, map_structure
from graphtool.authoring.symbolic import Built, Operation, SymbolicTensor
from graphtool.authoring.tensors import EagerTensor, Tensor
from graphtool.graph.graph import Graph
from graphtool.graph.meta.collections import VARIABLE_KEYS
from graphtool.graph.node import Node, Output
from graphtool.graph.scopes import TakenNames, activated, active_graph, current_scope, scoped
from graphtool.ops.facts import Fact

if TYPE_CHECKING:
    from graphtool.authoring.variables import Variable


class DeferredCapture(NamedTuple):
    """`specs` and `placeholders` are nested alike, as is what the closure must return."""

    closure: Callable[[], Any]
    specs: Any
    placeholders: Any


class FuncGraph(Graph):
    """A function's body. Its inputs are Placeholder nodes, so a Session can run it like any graph.

    `inputs` lists the declared arguments, then the `captures` in order of first use, then the deferred captures.
    `structured_input_signature` is `(args, kwargs)` with a TensorSpec for each declared tensor, and
    `structured_outputs` the result with a tensor of `outputs` for each value. `control_outputs` run in every call.
    It inherits the outer graph's seed and by-value capture, and sees its collections; it shares those of variables.
    """

    def __init__(self, name: str, *, capture_by_value: bool | None = None) -> None:
        super().__init__()
        self.name = self.function_name = name
        self.outer_graph = outer = active_graph()  # None outside any graph.
        inherited = isinstance(outer, FuncGraph) and outer.capture_by_value
        self.capture_by_value: bool = inherited if capture_by_value is None else capture_by_value
        self.seed = eager.STATE.seed if outer is None else outer.seed
        eager.STATE.seeded_ops += outer is None
        # Tells this function's random ops from their namesakes in others, and is the same in every run of a program.
        self.stream: str = f"{getattr(outer, 'stream', '')}/{name}{len(outer) if outer else eager.STATE.seeded_ops}"
        if outer is not None:
            self.collections = {key: list(values) for key, values in outer.collections.items()}
            self.collections |= {key: outer.get_collection_ref(key) for key in sorted(VARIABLE_KEYS)}
        self.arguments: list[SymbolicTensor] = []
        self.outputs: list[SymbolicTensor] = []
        self.control_outputs: list[Operation] = []
        self.structured_input_signature: Any = None
        self.structured_outputs: Any = None
        self.deferred_captures: dict[Hashable, DeferredCapture] = {}
        self.saving_errors: set[str] = set()
        self.created_variables = 0
        self.imported: set[Node] = set()  # These run only where something needs them, as in the graph they came from.
        self._captures: dict[int, tuple[Tensor, SymbolicTensor]] = {}
        self._variables: dict[int, Variable] = {}

    @property
    def inputs(self) -> list[SymbolicTensor]:
        deferred = flatten([capture.placeholders for capture in self.deferred_captures.values()])
        return [*self.arguments, *self.internal_captures, *deferred]

    @property
    def captures(self) -> list[tuple[Tensor, SymbolicTensor]]:
        """Each captured tensor, with the placeholder that stands for it."""
        return [pair for pair in self._captures.values() if pair[1].node in self]  # A refused op takes its own back.

    @property
    def external_captures(self) -> list[Tensor]:
        return [outside for outside, _ in self.captures]

    @property
    def internal_captures(self) -> list[SymbolicTensor]:
        return [inside for _, inside in self.captures]

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The variables that it or a function that it calls uses or watches, in order of first use."""
        return tuple(self._variables.values())

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def saveable(self) -> bool:
        return not self.saving_errors

    def mark_as_unsaveable(self, error_message: str | Iterable[str]) -> None:
        """Give one or more reasons why neither this function nor one that calls it may be saved."""
        self.saving_errors.update([error_message] if isinstance(error_message, str) else error_message)

    def watch_variable(self, variable: Variable) -> None:
        """List a variable among those of this function and the ones round it."""
        for graph in self.nesting():
            graph._variables.setdefault(id(variable), variable)

    def note_call(self, callee: FuncGraph) -> None:
        """Take on the variables of a function that this one calls, and its reasons for being unsaveable."""
        self.mark_as_unsaveable(callee.saving_errors)
        for variable in callee.variables:
            self.watch_variable(variable)

    def nesting(self) -> Iterator[FuncGraph]:
        """Yield this graph, and then the function graphs that enclose it."""
        graph: Graph | None = self
        while isinstance(graph, FuncGraph):
            yield graph
            graph = graph.outer_graph

    def add_input(self, name: str, fact: Fact) -> SymbolicTensor:
        """Add a placeholder, outside all scopes. The caller lists it."""
        attrs = {"dtype": fact.dtype, "shape": fact.dims}
        output = Output(self.add_node(self.attachment(TakenNames).claim(name), "Placeholder", attrs=attrs))
        self.attachment(Built).stated[output] = fact
        return SymbolicTensor.of(output)

    def capture(self, tensor: Tensor, name: str | None = None) -> SymbolicTensor:
        """Return what stands here for an eager tensor, or one of an enclosing graph. Raises for any other graph's."""
        if isinstance(tensor, SymbolicTensor) and tensor.graph is self:
            return tensor
        if isinstance(self.outer_graph, FuncGraph):
            self.outer_graph.capture(tensor, name)
        elif isinstance(tensor, SymbolicTensor) and tensor.graph is not self.outer_graph:
            raise out_of_scope(tensor, self)
        known = self._captures.get(id(tensor))
        if known is None or known[1].node not in self:
            # A graph's tensor can be fed, so only an eager one's value is certain.
            fact = tensor.fact if isinstance(tensor, EagerTensor) else tensor.fact.without_value()
            self._captures.pop(id(tensor), None)
            known = self._captures[id(tensor)] = tensor, self.add_input(name or "captured", fact)
        return known[1]

    def capture_call_time_value(self, closure: Callable[[], Any], spec: Any, key: Hashable = None) -> Any:
        """Return placeholders for what `closure()` gives at each call, which must match the nested TensorSpecs.

        Captures with one `key`, by default the closure, are one capture.
        """
        key = closure if key is None else key
        if key not in self.deferred_captures:
            if not all(isinstance(leaf, TensorSpec) for leaf in flatten(spec)):
                raise BuildError("bad-argument", f"a deferred capture is described by TensorSpecs, not by {spec!r}")
            placeholders = map_structure(lambda leaf: self.add_input(leaf.name or "deferred", spec_fact(leaf)), spec)
            self.deferred_captures[key] = DeferredCapture(closure, spec, placeholders)
        return self.deferred_captures[key].placeholders

    def control_dependencies(self, control_inputs: Iterable[Any] | None) -> AbstractContextManager[None]:
        """Make new ops wait for these.

        An outer graph's tensor is waited for by capturing it. Eager work is done already.
        """
        if control_inputs is None:
            return super().control_dependencies(None)
        pending = (item for item in control_inputs if getattr(item, "graph", None) is not None or isinstance(item, str))
        return super().control_dependencies(self.capture(x) if isinstance(x, Tensor) else x for x in pending)

    def colocate_with(self, op: Any, ignore_existing: bool = False) -> AbstractContextManager[None]:
        op = getattr(op, "handle", op)
        return super().colocate_with(self.capture(op) if isinstance(op, Tensor) else op, ignore_existing)

    def __repr__(self) -> str:
        return f"<FuncGraph {self.name!r}>"


def spec_fact(spec: TensorSpec) -> Fact:
    return Fact(spec.shape.dims, dtype=spec.dtype)


def out_of_scope(tensor: SymbolicTensor, here: Graph | None) -> BuildError:
    """Return the error for using a tensor in a graph, or outside any, from which it cannot be reached."""
    home = tensor.graph.function_name
    place = "outside it" if here is None else f"in function {here.function_name!r}" if here.function_name else "here"
    if home is None:
        message, hint = "it belongs to another graph", "bring that graph in with graphtool.import_graph_def"
    else:
        message, hint = f"it belongs to function {home!r}", "return it from that function"
    return BuildError("out-of-scope", f"tensor {tensor.name!r} is out of scope {place}: {message}", hint=hint)


@contextmanager
def init_scope() -> Iterator[None]:
    """Leave the functions being traced and all control dependencies: ops run at once, or go in the enclosing graph."""
    graph = active_graph()
    name = current_scope(graph).name
    while isinstance(graph, FuncGraph):
        graph = graph.outer_graph
    with activated(graph), scoped(graph, controllers=(), name=name or current_scope(graph).name):
        yield
