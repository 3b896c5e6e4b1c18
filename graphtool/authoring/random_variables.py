"""Random variables in the manner of Edward: a distribution together with one sample, which ops read."""

from __future__ import annotations

import copy
import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Self

from graphtool.authoring.applying import raw_ops as ops
from graphtool.authoring.basics import cast, identity
from graphtool.authoring.conversion import as_tensor, own_dtype
from graphtool.authoring.emitting import building_in, graph_for
from graphtool.authoring.errors import BuildError
from graphtool.authoring.operators import TensorLike
from graphtool.authoring.specs import TensorShape
from graphtool.authoring.symbolic import SymbolicTensor
from graphtool.authoring.tensors import Tensor
from graphtool.diagnostics import GraphError
from graphtool.graph.default import get_default_graph
from graphtool.graph.graph import Graph
from graphtool.graph.node import Output
from graphtool.graph.scopes import named
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import natural_dtype

COLLECTION = "random_variables"


class RandomVariable(TensorLike):
    """The base of Normal, Bernoulli, Uniform and Categorical. Each of its `parameters` is also an attribute.

    `sample_shape` draws several independent samples, along leading axes. `value` takes the sample's place.
    """

    def __init__(
        self,
        parameters: Mapping[str, Any],
        dtype: Any = None,
        *,
        sample_shape: Any = (),
        value: Any = None,
        name: str | None = None,
    ) -> None:
        self.graph = graph = graph_for([*parameters.values(), value])
        with building_in(graph), named(graph, name or type(self).__name__) as scope:
            self.name = scope.removesuffix("/")
            self.sample_shape = TensorShape(sample_shape)
            real = _real_dtype(list(parameters.values()))
            self.parameters = {key: identity(as_tensor(given, real), key) for key, given in parameters.items()}
            self.dtype = real if dtype is None else dtypes.as_dtype(dtype).base
            self._value = self.sample(self.sample_shape)
            if value is not None:
                drawn, self._value = self._value, identity(as_tensor(value, self.dtype), "value")
                if not drawn.shape.is_compatible_with(self.shape):
                    message = f"the value of {self.name!r} has shape {self.shape}, but a sample has {drawn.shape}"
                    raise GraphError("shape-mismatch", message)
        if graph is not None:
            graph.add_to_collection(COLLECTION, self)

    @property
    def shape(self) -> TensorShape:
        return self._value.shape

    def value(self) -> Tensor:
        """Return the sample that stands for it. In a graph it is drawn once per step."""
        return self._value

    def sample(self, sample_shape: Any = (), name: str = "sample") -> Tensor:
        """Return a new, independent draw."""
        graph = graph_for([self])
        with building_in(graph), named(graph, name):
            return cast(self._draw(as_tensor(TensorShape(sample_shape), name="sample_shape")), self.dtype)

    def log_prob(self, value: Any, name: str = "log_prob") -> Tensor:
        """Return the log of the density or mass at each element of `value`, broadcast with the parameters."""
        graph = graph_for([self, value])
        with building_in(graph), named(graph, name):
            return self._log_prob(as_tensor(value, own_dtype(value) or self.dtype))

    def eval(self, feed_dict: Mapping[Any, Any] | None = None, session: Any = None) -> Any:
        """Return the sample in `session`, by default that of the enclosing `with Session()`."""
        return SymbolicTensor.of(self.as_graph_element()).eval(feed_dict, session)

    def numpy(self) -> Any:
        return self._value.numpy()

    def rebuilt(self, name: str, parameters: Mapping[str, Tensor], value: Tensor) -> Self:
        """Return a random variable of the same family, on other parameters and their sample."""
        other = copy.copy(self)
        other.name, other.parameters, other._value = name, dict(parameters), value
        return other

    def as_graph_element(self) -> Output:
        return self._value.as_graph_element()

    @abstractmethod
    def _draw(self, sample_shape: Tensor) -> Any: ...

    @abstractmethod
    def _log_prob(self, x: Tensor) -> Tensor: ...

    def _noise(self, op: Any, sample_shape: Tensor) -> Tensor:
        """Return a random op's draws for each sample and each element of the broadcast parameters."""
        first, *others = self.parameters.values()
        batch = ops.Shape(input=sum(others, first))
        noise: Tensor = op(shape=ops.ConcatV2(values=[sample_shape, batch], axis=0), dtype=first.dtype)
        return noise

    def __getattr__(self, name: str) -> Tensor:
        if name not in vars(self).get("parameters", ()):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return self.parameters[name]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} shape={self.shape} dtype={self.dtype}>"


class Normal(RandomVariable):
    """With mean `loc` and standard deviation `scale`."""

    def __init__(self, loc: Any, scale: Any, **options: Any) -> None:
        super().__init__({"loc": loc, "scale": scale}, **options)

    def _draw(self, sample_shape: Tensor) -> Tensor:
        return self._noise(ops.RandomStandardNormal, sample_shape) * self.scale + self.loc

    def _log_prob(self, x: Tensor) -> Tensor:
        z = (x - self.loc) / self.scale
        log_scale: Tensor = ops.Log(x=self.scale)
        return -0.5 * z * z - log_scale - 0.5 * math.log(2 * math.pi)


class Uniform(RandomVariable):
    """From `low` up to, but without, `high`."""

    def __init__(self, low: Any = 0.0, high: Any = 1.0, **options: Any) -> None:
        super().__init__({"low": low, "high": high}, **options)

    def _draw(self, sample_shape: Tensor) -> Tensor:
        return self._noise(ops.RandomUniform, sample_shape) * (self.high - self.low) + self.low

    def _log_prob(self, x: Tensor) -> Tensor:
        is_inside = cast((x >= self.low) & (x < self.high), self.dtype)
        return identity(ops.Log(x=is_inside / (self.high - self.low)))


class Bernoulli(RandomVariable):
    """1 with probability `probs`, or with log-odds `logits`, and else 0. Give one of the two."""

    def __init__(self, logits: Any = None, probs: Any = None, dtype: Any = dtypes.int32, **options: Any) -> None:
        super().__init__(_one_of(logits, probs), dtype, **options)

    def _draw(self, sample_shape: Tensor) -> Tensor:
        probs = self.probs if "probs" in self.parameters else ops.Sigmoid(x=self.logits)
        return self._noise(ops.RandomUniform, sample_shape) < probs

    def _log_prob(self, x: Tensor) -> Tensor:
        if "probs" in self.parameters:
            x = cast(x, self.probs.dtype)
            return identity(ops.Xlogy(x=x, y=self.probs) + ops.Xlog1py(x=1 - x, y=-self.probs))
        x = cast(x, self.logits.dtype)
        one, zero = ops.Softplus(features=-self.logits), ops.Softplus(features=self.logits)
        return identity(-ops.MulNoNan(x=one, y=x) - ops.MulNoNan(x=zero, y=1 - x))


class Categorical(RandomVariable):
    """An index into the last axis of `probs`, or of their unnormalized logs, `logits`. Give one of the two."""

    def __init__(self, logits: Any = None, probs: Any = None, dtype: Any = dtypes.int32, **options: Any) -> None:
        super().__init__(_one_of(logits, probs), dtype, **options)

    def _log_masses(self) -> Tensor:
        logits = self.logits if "logits" in self.parameters else ops.Log(x=self.probs)
        return identity(ops.LogSoftmax(logits=logits))

    def _draw(self, sample_shape: Tensor) -> Any:
        """Adding Gumbel noise and taking the largest draws from any batch shape without reshaping it."""
        gumbel = -ops.Log(x=-ops.Log(x=self._noise(ops.RandomUniform, sample_shape)))
        return ops.ArgMax(input=self._log_masses() + gumbel, dimension=-1)

    def _log_prob(self, x: Tensor) -> Tensor:
        masses = self._log_masses()
        one, zero = as_tensor(1, masses.dtype), as_tensor(0, masses.dtype)
        chosen = ops.OneHot(
            indices=cast(x, dtypes.int64), depth=ops.Shape(input=masses)[-1], on_value=one, off_value=zero
        )
        impossible = ops.Log(x=ops.Sum(input=chosen, axis=-1))  # Minus infinity for an index out of range.
        return identity(ops.Sum(input=ops.MulNoNan(x=masses, y=chosen), axis=-1) + impossible)


def random_variables(graph: Graph | None = None) -> list[RandomVariable]:
    """Return the random variables of a graph, by default the default graph, parents before children."""
    return (graph or get_default_graph()).get_collection(COLLECTION)


def _one_of(logits: Any, probs: Any) -> dict[str, Any]:
    if (logits is None) == (probs is None):
        raise BuildError("bad-argument", "give either logits or probs")
    return {"logits": logits} if probs is None else {"probs": probs}


def _real_dtype(parameters: list[Any]) -> dtypes.DType:
    """Return the dtype of a distribution.

    A tensor decides; else a NumPy array of doubles does, as Python's numbers can be of any type.
    """
    dtype = own_dtype(parameters)
    if dtype is None:
        return dtypes.float64 if dtypes.float64 in map(natural_dtype, parameters) else dtypes.float32
    if not dtype.is_floating:
        raise BuildError("type-mismatch", f"a distribution's parameters must be floats, not {dtype}", hint="Cast them")
    return dtype
