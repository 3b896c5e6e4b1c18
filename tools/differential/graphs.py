"""Random graphs, built by TensorFlow from a seed and the numbers of the steps to keep."""

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tools.differential.choices import Choices, Unsuitable
from tools.differential.flow_recipes import FLOW_RECIPES
from tools.differential.op_recipes import ANY, FLOATS, OP_RECIPES
from tools.differential.steps import Trait, Value, plan_step

v1 = tf.compat.v1
ALL_STEPS = tuple(range(18))
SETUP = "setup"
_SOURCES = 6
_RECIPES = OP_RECIPES + FLOW_RECIPES
_DEVICES = ("/cpu:0", "/device:CPU:0", "/gpu:1", "/job:localhost", "/job:localhost/replica:0/task:0/device:CPU:0")


class Tensor(NamedTuple):
    """A step's result: it lies outside every loop and branch, so a job may feed, fetch or replace it."""

    name: str
    dtype: str
    dims: tuple[int, ...]
    traits: Trait


@dataclass
class Sample:
    """A graph that runs, given `feeds`, once the op SETUP has."""

    graph: tf.Graph
    graph_def: v1.GraphDef
    feeds: dict[str, np.ndarray]
    tensors: list[Tensor]


class _Unbuildable(Exception):
    """TensorFlow ran this step eagerly, but cannot put it in a graph."""


@tf.autograph.experimental.do_not_convert
def make_sample(seed: int, steps: Iterable[int] = ALL_STEPS) -> Sample:
    count = _SOURCES + Choices(f"{seed}/size").among(3, 4, 5, 6, 6, 8, 12)
    steps = [step for step in steps if step < count]
    while True:
        try:
            return _Builder(seed).build(steps)
        except _Unbuildable as failure:  # It may have left half a loop behind, so begin again.
            steps.remove(failure.args[0])


class _Builder:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._choices = choices = Choices(seed)
        self._graph = tf.Graph()
        self._pool: list[Value] = []
        self._feeds: dict[str, np.ndarray] = {}
        self._dims = [choices.among(1, 2, 2, 3, 3, 4) for _ in range(choices.among(1, 2, 2, 3, 4))]
        if choices.chance(0.05):
            self._dims[0] = 0
        self._dtype = choices.among("float32", "float32", "float32", "float64", "int32", choices.choice(ANY))
        self._records_shapes = choices.chance(0.3)
        choices.among(v1.enable_control_flow_v2, v1.disable_control_flow_v2)()

    def build(self, steps: list[int]) -> Sample:
        for number in steps:
            choices = Choices(f"{self._seed}/{number}")
            if number < _SOURCES:
                self._add_source(number, choices)
            else:
                with suppress(Unsuitable):
                    (self._add_gradient if choices.chance(0.06) else self._add_step)(number, choices)
        with self._graph.as_default():
            tf.group(v1.global_variables_initializer(), v1.tables_initializer(), name=SETUP)
        tensors = [Tensor(v.symbol.name, v.dtype, v.dims, v.traits) for v in self._pool if _is_tensor(v)]
        graph_def = self._graph.as_graph_def(add_shapes=self._records_shapes)
        return Sample(self._graph, graph_def, self._feeds, list({tensor.name: tensor for tensor in tensors}.values()))

    def _add_source(self, number: int, choices: Choices) -> None:
        special = {0: ((), "bool"), 1: ((), "int32"), 2: (self._dims[-1:], choices.among(self._dtype, *ANY))}
        dims, dtype = special.get(number, (self._dims, self._dtype))
        array, static = choices.array(dims, dtype), choices.blurred(dims) if dims else ()
        kind = choices.among("fed", "fed", "fed", "default", "constant", "ref", "resource", "resource")
        example = tf.constant(array, dtype)
        with self._graph.as_default(), tf.name_scope(f"s{number}"), tf.device(choices.among("", "", *_DEVICES)):
            if kind == "fed":
                symbol = v1.placeholder(dtype, static)
                self._feeds[symbol.name] = array
            elif kind == "default":
                symbol = v1.placeholder_with_default(tf.constant(array, dtype), static)
            elif kind == "constant":
                symbol = tf.constant(array, dtype)
            else:
                symbol = v1.Variable(tf.constant(array, dtype), use_resource=kind == "resource")
        self._pool.append(Value(f"s{number}", example, age=number, symbol=symbol))

    def _add_step(self, number: int, choices: Choices) -> None:
        step = plan_step(choices, f"s{number}", list(self._pool), _RECIPES)
        with self._graph.as_default(), tf.name_scope(f"s{number}"), ExitStack() as scopes:
            partners = choices.some(filter(_is_tensor, self._pool), 2)
            if choices.chance(0.15):
                scopes.enter_context(tf.control_dependencies([partner.symbol.op for partner in partners]))
                for partner in partners:
                    step.traits |= partner.traits & Trait.UPDATES
            if choices.chance(0.15):
                scopes.enter_context(tf.device(choices.choice(_DEVICES)))
            for partner in partners[: choices.among(*[0] * 10, 1, 2)]:
                scopes.enter_context(self._graph.colocate_with(partner.symbol.op))
            try:
                symbols = [tf.convert_to_tensor(symbol) for symbol in step.apply(step.operand.symbol)]
            except (ValueError, TypeError, IndexError, tf.errors.OpError) as error:
                raise _Unbuildable(number) from error
        for value, symbol in zip(step.results, symbols):
            value.age, value.symbol, value.traits = number, symbol, value.traits | step.traits
            self._pool.append(value)

    def _add_gradient(self, number: int, choices: Choices) -> None:
        floats = [value for value in self._pool if value.dtype in FLOATS]
        loss = choices.one(filter(_is_tensor, floats), lambda value: 1 + value.age**2)
        sources = [value for value in floats if value.age < _SOURCES]
        with self._graph.as_default(), tf.name_scope(f"s{number}"):
            try:
                found = tf.gradients(tf.sin(loss.symbol), [source.symbol for source in sources])
                gradients = [None if gradient is None else tf.convert_to_tensor(gradient) for gradient in found]
            except Exception as error:  # Gradient functions fail in every way.
                raise _Unbuildable(number) from error
        traits = loss.traits | Trait.ROUNDED
        for source, gradient in zip(sources, gradients):
            if gradient is not None:  # The source stands in as the example: only its shape matters.
                self._pool.append(Value(f"s{number}.{source.name}", source.example, traits, number, gradient))


def _is_tensor(value: Value) -> bool:
    return isinstance(value.symbol, tf.Tensor)
