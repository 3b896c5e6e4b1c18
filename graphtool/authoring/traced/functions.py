"""`@function`: Python code that is traced once for each kind of arguments."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import Any, overload

import numpy as np

from graphtool.authoring.conversion import as_tensor
from graphtool.authoring.emitting import building_in, graph_for
from graphtool.authoring.errors import BuildError
from graphtool.authoring.operators import TensorLike
from graphtool.authoring.specs import TensorSpec
from graphtool.authoring.structure import flatten, form_of, map_structure
from graphtool.authoring.tensors import Tensor
from graphtool.authoring.traced.concrete import ConcreteFunction, bind, spread
from graphtool.authoring.traced.func_graph import FuncGraph, init_scope
from graphtool.authoring.variables import Variable
from graphtool.diagnostics import GraphError
from graphtool.graph.node import Output
from graphtool.graph.scopes import active_graph
from graphtool.ops.facts import Fact

_being_traced: ContextVar[tuple[Hashable, ...]] = ContextVar("being_traced", default=())


class TracedFunction:
    """What `function` returns. On a class it is a method: each instance gets its own, always the same object."""

    def __init__(
        self,
        python_function: Callable[..., Any],
        input_signature: Sequence[Any] | None = None,
        *,
        capture_by_value: bool | None = None,
        allow_io: bool = False,
    ) -> None:
        if not callable(python_function):
            hint = "give the signature by keyword: @function(input_signature=[...])"
            raise BuildError("bad-argument", f"{python_function!r} is not a function", hint=hint)
        if input_signature is not None and not (
            isinstance(input_signature, list | tuple)
            and all(isinstance(x, TensorSpec) for x in flatten(input_signature))
        ):
            raise BuildError("bad-argument", f"input_signature must be a list of TensorSpecs, not {input_signature!r}")
        functools.update_wrapper(self, python_function, updated=())
        self.python_function = python_function
        self.input_signature = None if input_signature is None else tuple(input_signature)
        self.name: str = getattr(python_function, "__name__", type(python_function).__name__).strip("<>")
        self._options: dict[str, Any] = {"capture_by_value": capture_by_value, "allow_io": allow_io}
        self._signature = inspect.signature(python_function)
        self._traces: dict[tuple[Any, Hashable], ConcreteFunction] = {}

    @property
    def concrete_functions(self) -> list[ConcreteFunction]:
        """The traces so far that depend on no graph, and so can be saved, oldest first."""
        return [traced for (graph, _), traced in self._traces.items() if graph is None]

    def __get__(self, instance: Any, _owner: Any = None) -> TracedFunction:
        if instance is None or not inspect.isfunction(self.python_function):
            return self
        methods = vars(instance).get("_traced_methods")
        if methods is None or methods.instance is not instance:  # A copy of an object must not use the original's.
            methods = vars(instance)["_traced_methods"] = _TracedMethods(instance)
        if self not in methods.bound:
            method = self.python_function.__get__(instance)
            methods.bound[self] = TracedFunction(method, self.input_signature, **self._options)
        bound: TracedFunction = methods.bound[self]
        return bound

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        with building_in(graph_for(flatten([args, kwargs]))):
            if self.input_signature is not None:
                return self.get_concrete_function()(*args, **kwargs)
            bound = self._bind(args, kwargs, _as_argument)
            tensors = [leaf for value in spread(bound).values() for leaf in flatten(value) if isinstance(leaf, Tensor)]
            return self._trace_for(bound).call_flat(tensors)

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """Return the trace for these arguments, in which a TensorSpec may stand for a tensor.

        With an `input_signature` there is only one trace, and no arguments are needed.
        """
        if self.input_signature is not None:
            args, kwargs = self.input_signature, {}
        return self._trace_for(self._bind(args, kwargs, _as_description))

    def _bind(
        self, args: Sequence[Any], kwargs: dict[str, Any], convert: Callable[[Any], Any]
    ) -> inspect.BoundArguments:
        bound = bind(self.name, self._signature.bind, args, kwargs)
        bound.apply_defaults()
        return _mapped(convert, bound)

    def _trace_for(self, bound: inspect.BoundArguments) -> ConcreteFunction:
        bound = _mapped(_as_description, bound)
        key, caller = form_of(spread(bound), _key_of, exact=True), active_graph()
        with init_scope():
            outermost = active_graph()
        if isinstance(caller, FuncGraph) and caller.capture_by_value:
            outermost = caller
        traced = self._traces.get((caller, key)) or self._traces.get((outermost, key))
        if traced is None:
            traced = self._trace(bound, key)
            is_tied = any(isinstance(getattr(tensor, "graph", None), FuncGraph) for tensor in traced.captured_inputs)
            self._traces[caller if is_tied else outermost, key] = traced
        return traced

    def _trace(self, bound: inspect.BoundArguments, key: Hashable) -> ConcreteFunction:
        """Trace the function for these arguments.

        A trace that makes variables is not like the calls after it, which must find them made.
        """
        if (self, key) in _being_traced.get():
            message = f"function {self.name!r} calls itself with the same kind of arguments, so its trace cannot end"
            raise GraphError("recursive-function", message, hint="loop with graphtool.while_loop")
        token = _being_traced.set((*_being_traced.get(), (self, key)))
        try:
            for _attempt in range(2):
                traced = ConcreteFunction(self.name, self.python_function, bound, **self._options)
                if not traced.graph.created_variables:
                    return traced
        finally:
            _being_traced.reset(token)
        hint = "make them outside it, or only on the first call, as in `if self.w is None: self.w = Variable(...)`"
        raise GraphError("repeated-variable", f"function {self.name!r} makes new variables on every call", hint=hint)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the traces out of a copy, since they hold the original's variables."""
        return vars(self) | {"_traces": {}}

    def __repr__(self) -> str:
        return f"<TracedFunction {self.name}>"


class _TracedMethods:
    """An instance's own traced methods. A deep copy or a pickle of the instance starts without any."""

    def __init__(self, instance: Any = None) -> None:
        self.instance = instance
        self.bound: dict[TracedFunction, TracedFunction] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


def _mapped(convert: Callable[[Any], Any], bound: inspect.BoundArguments) -> inspect.BoundArguments:
    return inspect.BoundArguments(bound.signature, map_structure(convert, bound.arguments))


def _as_argument(leaf: Any) -> Any:
    if isinstance(leaf, TensorSpec):
        raise BuildError("bad-argument", f"{leaf} is not a value", hint="pass it to get_concrete_function")
    is_tensor = isinstance(leaf, np.ndarray | np.generic | TensorLike | Output) and not isinstance(leaf, Variable)
    return as_tensor(leaf) if is_tensor else leaf


def _as_description(leaf: Any) -> Any:
    if isinstance(leaf, np.ndarray | np.generic):
        return TensorSpec.from_tensor(leaf)
    if isinstance(leaf, TensorLike | Output) and not isinstance(leaf, Variable):
        return as_tensor(leaf).fact.without_value()
    return leaf


def _key_of(leaf: Any) -> Hashable:
    """Return what an argument adds to a trace's key.

    A trace keeps its Python arguments alive, so their ids stay theirs.
    """
    if isinstance(leaf, TensorSpec):
        return leaf.dtype, leaf.shape.dims, None, leaf.name
    if isinstance(leaf, Fact):
        return leaf.dtype, leaf.dims, leaf.handle, None
    if isinstance(leaf, Variable) or not isinstance(leaf, Hashable):
        return id(leaf)
    return type(leaf), repr(leaf) if isinstance(leaf, float) else leaf


@overload
def function(
    func: Callable[..., Any], input_signature: Sequence[Any] | None = None, **options: Any
) -> TracedFunction: ...
@overload
def function(
    *, input_signature: Sequence[Any] | None = None, capture_by_value: bool | None = None, allow_io: bool = False
) -> Callable[[Callable[..., Any]], TracedFunction]: ...
def function(func: Any = None, input_signature: Sequence[Any] | None = None, **options: Any) -> Any:
    """Decorate a function or method, so that it is traced into a function graph and that graph is what runs.

    Tensors and NumPy arrays, nested or not, become placeholders; there is a trace for each mix of their dtypes and
    shapes and of the other arguments' values, or a single one with `input_signature`, a TensorSpec per parameter.
    Outside tensors and variables are captured; with `capture_by_value`, variables are read outside instead.
    Stateful ops run in program order. File ops fail unless `allow_io`. Python's `if` and `while` act only during the
    trace: use `cond` and `while_loop` on tensors.

    >>> import graphtool
    >>> @graphtool.function(input_signature=[graphtool.TensorSpec([None], graphtool.float32)])
    ... def double(x):
    ...     return 2 * x
    >>> double([1, 2]).numpy().tolist()
    [2.0, 4.0]
    """
    if func is None:
        return functools.partial(TracedFunction, input_signature=input_signature, **options)
    return TracedFunction(func, input_signature, **options)
