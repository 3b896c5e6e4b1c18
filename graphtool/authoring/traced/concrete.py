"""One trace of a Python function, which can be run, called from a graph, or saved."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from graphtool.authoring import eager
from graphtool.authoring.applying import apply_op
from graphtool.authoring.emitting import building_in, graph_for, reached
from graphtool.authoring.errors import BuildError
from graphtool.authoring.specs import TensorSpec
from graphtool.authoring.structure import flatten, map_structure, pack_as
from graphtool.authoring.symbolic import Operation, SymbolicTensor
from graphtool.authoring.tensors import EagerTensor, Tensor
from graphtool.authoring.traced.definitions import Defined
from graphtool.authoring.traced.func_graph import FuncGraph
from graphtool.authoring.traced.tracing import closure_of, fitted, fitted_leaves, trace
from graphtool.graph.scopes import active_graph
from graphtool.runtime.session import Session

if TYPE_CHECKING:
    from graphtool.authoring.variables import Variable


class ConcreteFunction(Defined):
    """A function graph for one kind of arguments. Calling it runs it or, in a graph, adds a call.

    To save it: `add_to_graph(graph)` copies `function_def` and what it needs into a library, under `name`. It takes
    the TensorSpecs of `structured_input_signature` in the order of `inputs`, and then `captured_inputs`: each is the
    very `handle` of one of `variables`, or another eager tensor. It gives the TensorSpecs of `structured_outputs`,
    flattened. It cannot be saved if `graph.saving_errors` has a reason, or there are `graph.deferred_captures`.
    """

    def __init__(
        self,
        name: str,
        python_function: Callable[..., Any],
        bound: inspect.BoundArguments,
        *,
        capture_by_value: bool | None = None,
        allow_io: bool = False,
    ) -> None:
        """Trace the function, with a placeholder for each TensorSpec among the bound arguments."""
        self.graph = graph = FuncGraph(name, capture_by_value=capture_by_value)
        self._signature = signature = bound.signature
        self._allow_io = allow_io

        def call(arguments: dict[str, Any]) -> Any:
            args, kwargs = _gathered(signature, arguments)
            return python_function(*args, **kwargs)

        self._parameters = trace(graph, call, spread(bound))
        graph.structured_input_signature = _gathered(signature, self._parameters)
        super().__init__(graph, graph.inputs, graph.outputs)

    @property
    def inputs(self) -> list[SymbolicTensor]:
        """The placeholders of the declared arguments, in the parameters' order, and then those of the captures."""
        return self.graph.inputs

    @property
    def outputs(self) -> list[SymbolicTensor]:
        return self.graph.outputs

    @property
    def structured_input_signature(self) -> Any:
        """`(args, kwargs)` as traced: a named TensorSpec for each tensor, and Python values as they were."""
        return self.graph.structured_input_signature

    @property
    def structured_outputs(self) -> Any:
        """The result's structure, with a TensorSpec for each tensor. None stays None."""
        return map_structure(lambda x: None if x is None else TensorSpec.from_tensor(x), self.graph.structured_outputs)

    @property
    def captured_inputs(self) -> list[Tensor]:
        """What each call passes after the declared arguments, deferred captures aside."""
        return self.graph.external_captures

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.graph.variables

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return self.graph.trainable_variables

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Take the Python function's arguments, of which only tensors are needed, or each tensor by its spec's name."""
        declared = {tensor.node.name: tensor for tensor in self.graph.arguments}
        with building_in(graph_for(flatten([args, kwargs]))):
            if not args and kwargs.keys() == declared.keys() and not kwargs.keys() <= self._parameters.keys():
                tensors = [
                    fitted(kwargs[key], TensorSpec.from_tensor(x), self._what(key)) for key, x in declared.items()
                ]
            else:
                tensors = self._tensors_among(spread(bind(self.graph.name, self._signature.bind_partial, args, kwargs)))
            return self.call_flat(tensors)

    def call_flat(self, tensors: Sequence[Tensor]) -> Any:
        """Call it with one tensor of the right dtype per declared argument, and return its structured result."""
        tensors = [*map(reached, tensors), *(outside for outside, _ in closure_of(self.graph))]
        results = self._run(tensors) if active_graph() is None else self._add_call(tensors)
        if isinstance(results, Operation):
            return results if self.graph.structured_outputs is None else self.graph.structured_outputs
        return with_results(self.graph, results)

    def _tensors_among(self, given: dict[str, Any]) -> list[Tensor]:
        tensors: list[Tensor] = []
        for name, traced in self._parameters.items():
            parameter = self._signature.parameters.get(name)
            if name in given:
                tensors += fitted_leaves(given.pop(name), traced, self._what(name))
            elif any(isinstance(leaf, TensorSpec) for leaf in flatten(traced)):
                if parameter is None or parameter.default is parameter.empty:
                    raise BuildError("bad-argument", f"{self._what(name)} is missing")
                tensors += fitted_leaves(parameter.default, traced, self._what(name))
        if given:
            raise BuildError("bad-argument", f"{self._what(next(iter(given)))} was not there when it was traced")
        return tensors

    def _what(self, parameter: str) -> str:
        return f"argument {parameter!r} of function {self.graph.name!r}"

    @cached_property
    def _session(self) -> Session:
        return Session(self.graph, resources=eager.STATE.resources, allow_io=self._allow_io, max_iterations=0)

    def _run(self, tensors: Sequence[Any]) -> list[Tensor]:
        feeds = {placeholder.output: tensor.array for placeholder, tensor in zip(self.inputs, tensors)}
        arrays, _ = self._session.run([self.outputs, self.graph.control_outputs], feeds)
        return [EagerTensor(array, output.dtype, output.fact.handle) for array, output in zip(arrays, self.outputs)]

    def _add_call(self, tensors: Sequence[Tensor]) -> Any:
        op = "StatefulPartitionedCall" if self.is_stateful else "PartitionedCall"
        results = apply_op(op, args=tensors, Tout=[output.dtype for output in self.outputs], f=self)
        for output, result in zip(self.outputs, results) if self.outputs else ():
            result.set_shape(output.shape)
        return results

    def __repr__(self) -> str:
        parameters = ", ".join(f"{name}={value!r}" for name, value in self._parameters.items())
        return f"<ConcreteFunction {self.graph.name}({parameters})>"


def with_results(graph: FuncGraph, results: Sequence[Tensor]) -> Any:
    """Return the results of a call in the structure that the traced function returned."""
    remaining, structure = iter(results), graph.structured_outputs
    return pack_as(structure, [None if leaf is None else next(remaining) for leaf in flatten(structure)])


def bind(
    name: str, binder: Callable[..., inspect.BoundArguments], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> inspect.BoundArguments:
    try:
        return binder(*args, **kwargs)
    except TypeError as error:
        raise BuildError("bad-argument", f"function {name!r}: {error}") from None


def spread(bound: inspect.BoundArguments) -> dict[str, Any]:
    """Return the arguments by name, with those that `**kwargs` gathered under their own."""
    arguments: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        is_gathered = bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
        arguments |= dict(sorted(value.items())) if is_gathered else {name: value}
    return arguments


def _gathered(signature: inspect.Signature, arguments: Mapping[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Undo `spread`, for arguments with their defaults applied."""
    args, kwargs = [], dict(arguments)
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            args += kwargs.pop(name)
        elif parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            args.append(kwargs.pop(name))
    return tuple(args), kwargs
