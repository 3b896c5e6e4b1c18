"""The steps that random graphs are made of. Each is tried eagerly first, so that only those that work are built."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tools.differential.choices import Choices, Unsuitable

_LARGEST_VALUE, _MOST_ELEMENTS, _DEEPEST_BODY = 500, 600, 2


class Trait(Flag):
    """What a value inherits from every step that leads to it."""

    NONE = 0
    ROUNDED = auto()  # Two correct libraries may differ in its last bits.
    UPDATES = auto()
    RANDOM = auto()


class Recipe(NamedTuple):
    """`build(draw, x)` makes one or more tensors from an operand of one of `dtypes`."""

    dtypes: Sequence[str]
    build: Callable[[Draw, Any], Any]
    traits: Trait = Trait.NONE
    jumps: bool = False  # It would turn a rounding error into a large one, so it only takes exact values.
    nests: bool = False


@dataclass(eq=False)
class Value:
    name: str
    example: tf.Tensor  # What it holds, given the graph's feeds.
    traits: Trait = Trait.NONE
    age: int = 0
    symbol: Any = None  # The graph's tensor, or variable.

    @property
    def dtype(self) -> str:
        return self.example.dtype.name

    @property
    def dims(self) -> tuple[int, ...]:
        return tuple(self.example.shape)


@dataclass
class Step:
    recipe: Recipe
    seed: int
    operand: Value
    pool: Sequence[Value]
    recipes: Sequence[Recipe]
    depth: int = 0
    traits: Trait = Trait.NONE
    bodies: dict[int, list[Step]] = field(default_factory=dict)
    results: list[Value] = field(default_factory=list)

    def apply(self, x: Any) -> list[Any]:
        """Make the same decisions each time, whether `x` is eager or in a graph."""
        return tf.nest.flatten(self.recipe.build(Draw(self), x))

    def rehearse(self, name: str) -> None:
        """Work out `results`. Raises Unsuitable if the step fails, or gives values that are hard to compare."""
        self.traits = self.operand.traits | self.recipe.traits
        try:
            examples = [tf.convert_to_tensor(result) for result in self.apply(self.operand.example)]
        except (tf.errors.OpError, ValueError, TypeError, IndexError) as error:
            raise Unsuitable from error
        for index, example in enumerate(examples):
            traits = self.traits | _rounding_of(example)
            if Trait.ROUNDED in traits and example.dtype in (tf.float16, tf.bfloat16):
                raise Unsuitable
            self.results.append(Value(f"{name}.{index}", example, traits))


def _rounding_of(example: tf.Tensor) -> Trait:
    array = np.asarray(example.numpy())
    if array.size > _MOST_ELEMENTS or array.ndim > 5:
        raise Unsuitable
    if example.dtype in (tf.string, tf.bool):
        return Trait.NONE
    numbers = array.astype(complex)
    if not (abs(numbers) <= _LARGEST_VALUE).all():
        raise Unsuitable
    return Trait.NONE if ((numbers * 256).round() == numbers * 256).all() else Trait.ROUNDED


def _takes(recipe: Recipe, value: Value) -> bool:
    return value.dtype in recipe.dtypes and not (recipe.jumps and Trait.ROUNDED in value.traits)


def plan_step(choices: Choices, name: str, pool: Sequence[Value], recipes: Sequence[Recipe]) -> Step:
    """Return a step that works, mostly on a recent value. Raises Unsuitable if ten tries find none."""
    for _ in range(10):
        recipe, seed = choices.choice(recipes), choices.getrandbits(32)
        try:
            operand = choices.one([value for value in pool if _takes(recipe, value)], lambda value: 1 + value.age)
            step = Step(recipe, seed, operand, pool, recipes)
            step.rehearse(name)
        except Unsuitable:
            continue
        return step
    raise Unsuitable


class Draw(Choices):
    """What a recipe may ask for. `dims` and `dtype` are those of its operand, as it will be when the graph runs."""

    def __init__(self, step: Step) -> None:
        super().__init__(step.seed)
        self._step = step
        self.dims, self.dtype = step.operand.dims, step.operand.dtype
        self.rank = len(self.dims)
        self.is_nested = step.depth > 0

    def axis(self, extra: int = 0) -> int:
        return self.randrange(-self.rank - extra, self.rank + extra)

    def axes(self) -> list[int]:
        return [axis - self.among(0, self.rank) for axis in range(self.rank) if self.chance(0.5)]

    def indices(self, shape: Sequence[int], limit: int) -> np.ndarray:
        return self.array(shape, self.among("int32", "int64"), 0, limit - 1)

    def constant(self, dims: Sequence[int], low: float = -3, high: float = 3) -> tf.Tensor:
        return tf.constant(self.array(dims, self.dtype, low, high), self.dtype)

    def other(self, dims: Sequence[int] | None = None, dtype: str | None = None) -> Any:
        """Return another of the graph's values, like the operand unless told otherwise; or else a constant."""
        dims, dtype = self.dims if dims is None else tuple(dims), dtype or self.dtype
        exact_only = self._step.recipe.jumps or self.is_nested
        alike = [v for v in self._step.pool if v.dtype == dtype and v.dims == dims]
        found = self.some([v for v in alike if not (exact_only and Trait.ROUNDED in v.traits)], 1)
        array = self.array(dims, dtype)
        if self.chance(0.25) or not found:
            return tf.constant(array, dtype)
        self._step.traits |= found[0].traits
        return found[0].example if tf.executing_eagerly() else tf.convert_to_tensor(found[0].symbol)

    def partner(self) -> Any:
        """Return a value that broadcasts with the operand."""
        ones = [self.among(1, size) for size in self.dims]
        return self.other(self.among(self.dims, self.dims, (), self.dims[1:], ones, (2, *self.dims)))

    def body(self, *, keeps_shape: bool = True, dims: Sequence[int] | None = None) -> Callable[[Any], Any]:
        """Return a few more steps as a function that keeps the dtype. It takes the operand, or a part with `dims`."""
        seed = self.getrandbits(32)
        if seed not in self._step.bodies:
            self._step.bodies[seed] = self._plan_body(Choices(seed), keeps_shape, dims)
        steps = self._step.bodies[seed]

        def function(x: Any) -> Any:
            for step in steps:
                x = step.apply(x)[0]
            return tf.convert_to_tensor(x)

        return function

    def _plan_body(self, choices: Choices, keeps_shape: bool, dims: Sequence[int] | None) -> list[Step]:
        outer, steps = self._step, []
        value = outer.operand
        if dims is not None:
            value = Value("part", tf.constant(choices.array(dims, self.dtype), self.dtype), value.traits)
        # A loop feeds its results back in, so a body may either round or jump.
        may_round = Trait.ROUNDED in outer.traits or Choices(outer.seed).chance(0.6)
        recipes = [r for r in outer.recipes if not (r.jumps if may_round else Trait.ROUNDED in r.traits)]
        recipes = [r for r in recipes if not r.nests or outer.depth + 1 < _DEEPEST_BODY]
        usable = [r for r in recipes if _takes(r, value) and not r.traits & (Trait.UPDATES | Trait.RANDOM)]
        for _ in range(choices.randint(2, 6)):
            step = Step(choices.choice(usable), choices.getrandbits(32), value, outer.pool, recipes, outer.depth + 1)
            try:
                step.rehearse("inner")
            except Unsuitable:
                continue
            result = step.results[0]
            fits = result.dtype == value.dtype and (result.dims == value.dims or not keeps_shape)
            if fits and (may_round or Trait.ROUNDED not in result.traits):
                steps.append(step)
                value = result
                outer.traits |= result.traits
        return steps
