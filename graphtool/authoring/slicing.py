"""`tensor[...]`: NumPy's basic indexing as a StridedSlice, and boolean masks."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from graphtool.authoring.applying import raw_ops
from graphtool.authoring.basics import cast
from graphtool.authoring.conversion import as_tensor, own_dtype
from graphtool.authoring.emitting import building_in, graph_for
from graphtool.authoring.errors import BuildError
from graphtool.authoring.operators import TensorLike
from graphtool.authoring.tensors import Tensor
from graphtool.graph.scopes import named
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import merge


def sliced(tensor: Tensor, key: Any) -> Tensor:
    parts = key if isinstance(key, tuple) else (key,)
    graph = graph_for([tensor, parts])
    if isinstance(key, TensorLike | np.ndarray) and dtypes.as_dtype(key.dtype).base is dtypes.bool_:
        with building_in(graph), named(graph, "boolean_mask"):
            return _masked(tensor, as_tensor(key, name="mask"))
    with building_in(graph), named(graph, "strided_slice") as scope:
        masks = Counter[str]()
        bounds = [_bounds(part, 1 << axis, masks) for axis, part in enumerate(parts)]
        is_wide = any(own_dtype(x) is dtypes.int64 or (type(x) is int and abs(x) >= 2**31) for b in bounds for x in b)
        dtype = dtypes.int64 if is_wide else dtypes.int32
        begin, end, strides = (
            as_tensor([cast(b[side], dtype) if own_dtype(b[side]) else b[side] for b in bounds], dtype, "stack")
            for side in range(3)
        )
        result: Tensor = raw_ops.StridedSlice(input=tensor, begin=begin, end=end, strides=strides, name=scope, **masks)
        return result


def _bounds(part: Any, bit: int, masks: Counter[str]) -> tuple[Any, Any, Any]:
    """Return one axis's begin, end and stride, and set its bit in the masks that apply."""
    if part is Ellipsis or part is None:
        masks["new_axis_mask" if part is None else "ellipsis_mask"] += bit
        return 0, 0, 1
    if not isinstance(part, slice):
        masks["shrink_axis_mask"] += bit
        index = _index(part)
        return index, index + 1, 1
    masks["begin_mask"] += bit * (part.start is None)
    masks["end_mask"] += bit * (part.stop is None)
    begin, end, step = (None if bound is None else _index(bound) for bound in (part.start, part.stop, part.step))
    return 0 if begin is None else begin, 0 if end is None else end, 1 if step is None else step


def _index(value: Any) -> Any:
    if isinstance(value, TensorLike) and value.dtype.is_integer and value.shape.rank in (0, None):
        return value.value()
    if (
        isinstance(value, int | np.integer | np.ndarray)
        and np.ndim(value) == 0
        and np.asarray(value).dtype.kind in "iu"
    ):
        return int(value)
    message = f"only integers, slices, `...`, None and scalar integer tensors are valid indices, not {value!r}"
    raise BuildError("bad-argument", message, hint="pick several rows with raw_ops.GatherV2")


def _masked(tensor: Tensor, mask: Tensor) -> Tensor:
    merge(
        tensor.shape[: mask.ndim].dims if mask.ndim else None, mask.shape.dims, "the masked axes and the mask's shape"
    )
    result: Tensor = raw_ops.GatherNd(params=tensor, indices=raw_ops.Where(condition=mask))
    return result
