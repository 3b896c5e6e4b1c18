"""Taking a value out of a branch or round a loop, as the plain tensors that it consists of."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules import _lists
from graphtool.export.rules._lists import Items
from graphtool.export.translation import Translator
from graphtool.ops.facts import Fact
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import Shape, relax


class Form(NamedTuple):
    """How several values are all laid out. For lists, `dims` are those of the rows, or None if none has any."""

    dims: Shape
    is_list: bool = False
    has_sizes: bool = False
    length: int | None = None


def common_form(values: Sequence[Tensor]) -> Form | None:
    """Return None for values that ONNX cannot carry, such as tables and the optionals of a gradient."""
    if not any(map(is_handle, values)):
        return Form(reduce(relax, (value.dims for value in values)))
    lists = [value.content for value in values if isinstance(value.content, Items)]
    if len(lists) < len(values) or not all(_states_the_same(lists[0], each) for each in lists):
        return None
    shapes: list[Shape] = [each.rows.known_dims() for each in lists if each.rows is not None]
    lengths = {_lists.known(each.length) for each in lists}
    length = lengths.pop() if len(lengths) == 1 else None
    if not shapes:
        return Form(None, is_list=True, length=length)
    dims = reduce(relax, shapes)
    if dims is None:
        return None
    dims = (length, *dims[1:])
    is_open = None in dims[1:] and any(each.rows is None or not each.is_sized for each in lists)
    return Form(dims, True, is_open or any(each.sizes is not None for each in lists), length)


def is_handle(x: Tensor) -> bool:
    return x.content is not None or x.dtype.kind in ("resource", "variant")


def _states_the_same(first: Items, second: Items) -> bool:
    one, other = first.stated, second.stated
    is_equal = one.value is not None and other.value is not None and np.array_equal(one.value, other.value)
    return first.dtype is second.dtype and (is_equal or one.source is other.source)


def parts_of(value: Tensor, form: Form) -> list[Tensor]:
    if not form.is_list:
        return [value.with_dims(form.dims)]
    items = _lists.items_of(value)
    if form.dims is None:
        return [items.length] if form.length is None else []
    items = _lists.with_zero_rows(items, form.dims[1:]) if items.rows is None else items
    assert items.rows is not None
    rows = items.rows.with_dims(form.dims)
    return [rows, _lists.sizes_of(items, items.rows)] if form.has_sizes else [rows]


def from_parts(b: Translator, like: Tensor, form: Form, parts: Iterator[Tensor]) -> Tensor:
    """Return a value of this form, made of as many of the parts as it takes."""
    if not form.is_list:
        return next(parts)
    items = _lists.items_of(like)
    if form.dims is None:
        items = replace(items, length=next(parts) if form.length is None else b.constant(form.length))
    else:
        items = replace(items.with_rows(next(parts), next(parts) if form.has_sizes else None), is_sized=True)
    return as_handle(b, items)


def as_handle(b: Translator, content: object) -> Tensor:
    return replace(b.handle(content), fact=Fact((), dtype=dtypes.variant))


def fact_of(part: Tensor) -> Fact:
    return Fact(part.dims, dtype=part.dtype)
