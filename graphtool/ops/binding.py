"""Calling a kernel or shape rule for one node: from flat slots to declared args, and back to flat ports."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.opdefs.spec import Signature
from graphtool.ops.context import KernelContext, Ref
from graphtool.ops.facts import Fact
from graphtool.ops.registry import Implementation
from graphtool.tensors.arrays import boxed
from graphtool.tensors.dtypes import DType

T = TypeVar("T")

# What NumPy raises for operands that do not fit. A kernel may leave such checks to it.
KERNEL_FAILURES = (ValueError, IndexError, TypeError, ArithmeticError, MemoryError)


@cache
def keywords_of(function: Implementation) -> tuple[str, ...]:
    return tuple(p.name for p in inspect.signature(function).parameters.values() if p.kind is p.KEYWORD_ONLY)


def with_keywords(function: Implementation, signature: Signature, **extras: Any) -> Implementation:
    """Return the function with the attrs and extras that it asks for bound."""
    extras["op"] = signature.spec.name
    bound: dict[str, Any] = {}
    for keyword in keywords_of(function):
        name = keyword.removesuffix("_")
        if name in signature.spec.attr_kinds:
            bound[keyword] = signature.attrs[name]
        elif name in extras:
            bound[keyword] = extras[name]
    return partial(function, **bound) if bound else function


def grouped(values: Sequence[T], lengths: Sequence[int | None]) -> list[T | list[T]]:
    """Return flat values as one item per arg, a list for a list arg."""
    groups: list[T | list[T]] = []
    start = 0
    for length in lengths:
        groups.append(values[start] if length is None else list(values[start : start + length]))
        start += 1 if length is None else length
    return groups


def flattened(result: Any, lengths: Sequence[int | None]) -> list[Any]:
    """Return what a kernel or rule returned as one item per port."""
    if not lengths:
        return []
    groups = (result,) if len(lengths) == 1 else result
    ports: list[Any] = []
    for group, length in zip(groups, lengths, strict=True):
        if length is not None and len(group) != length:
            raise OpError(f"it gives {len(group)} tensors where its attrs declare {length}")
        ports += [group] if length is None else group
    return ports


def conformed(value: Any, dtype: DType) -> Any:
    """Return a kernel's result as an array of the declared dtype. A Ref stays one."""
    if (type(value) is np.ndarray and value.dtype is dtype.numpy) or isinstance(value, Ref):
        return value
    if dtype.is_object and not isinstance(value, np.ndarray):
        return boxed(value)
    return np.asarray(value).astype(dtype.numpy, copy=False)


def bind_kernel(
    function: Implementation, signature: Signature, context: KernelContext | None = None
) -> Callable[..., list[Any]]:
    """Return a function from one value per slot to one per port."""
    bound = with_keywords(function, signature, context=context)

    def run(*inputs: Any) -> list[Any]:
        results = flattened(bound(*grouped(inputs, signature.input_lengths)), signature.output_lengths)
        return list(map(conformed, results, signature.output_dtypes))

    if signature.output_lengths != (None,) or any(length is not None for length in signature.input_lengths):
        return run
    (dtype,) = signature.output_dtypes
    return lambda *inputs: [conformed(bound(*inputs), dtype)]  # Most ops have no lists, and loops feel the difference.


def apply_shape_rule(rule: Implementation, signature: Signature, inputs: Sequence[Fact], producer: int) -> list[Fact]:
    """Return one Fact per port, each with its dtype."""
    result = with_keywords(rule, signature, producer=producer)(*grouped(inputs, signature.input_lengths))
    return list(map(_typed_fact, flattened(result, signature.output_lengths), signature.output_dtypes))


def _typed_fact(result: Any, dtype: DType) -> Fact:
    if not isinstance(result, Fact):
        return Fact(None if result is None else tuple(result), dtype=dtype.base)
    if result.dtype is dtype.base:
        return result
    value = None if result.value is None else conformed(result.value, dtype)
    return Fact(result.dims, dtype=dtype.base, value=value, partial=result.partial, handle=result.handle)
