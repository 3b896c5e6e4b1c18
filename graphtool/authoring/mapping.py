"""Applying a function to each row of some tensors, as a loop."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphtool.authoring.applying import raw_ops
from graphtool.authoring.control_flow import require_callable, while_loop
from graphtool.authoring.conversion import as_tensor
from graphtool.authoring.emitting import building_in, graph_for
from graphtool.authoring.errors import BuildError
from graphtool.authoring.specs import TensorSpec
from graphtool.authoring.structure import flatten, map_structure, pack_as, values_for
from graphtool.authoring.tensor_array import TensorArray
from graphtool.authoring.tensors import Tensor
from graphtool.diagnostics import GraphError
from graphtool.graph.scopes import named
from graphtool.ops.families.state.elements import with_leading
from graphtool.tensors.dtypes import as_dtype
from graphtool.tensors.shapes import Dim, merge_dim


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    *,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """Return `fn` of each row of `elems`, stacked. In a graph it is one loop, for any number of rows.

    `elems` may be a nest of tensors with equally many rows; a list is such a nest. `fn_output_signature` (or `dtype`,
    its older name) is the nest of dtypes or TensorSpecs that `fn` returns, if that differs from the one of `elems`.

    >>> import graphtool
    >>> graphtool.map_fn(lambda row: row[::-1] * 2, graphtool.constant([[1, 2], [3, 4]])).numpy().tolist()
    [[4, 2], [8, 6]]
    """
    require_callable(fn=fn)
    graph = graph_for(flatten(elems))
    with building_in(graph), named(graph, name or "map"):
        elems = map_structure(as_tensor, elems)
        sources, known_count = flatten(elems), _row_count(flatten(elems))
        signature = dtype if fn_output_signature is None else fn_output_signature
        if signature is None:
            signature = map_structure(lambda tensor: tensor.dtype.base, elems)
        count = raw_ops.Shape(input=sources[0])[0]
        # Splitting by the first one's count makes a run fail where the others have more or fewer rows.
        indices = raw_ops.Range(start=0, limit=count, delta=1)
        rows = [TensorArray(tensor.dtype, count).scatter(indices, tensor) for tensor in sources]

        def step(index: Tensor, arrays: list[TensorArray]) -> tuple[Tensor, list[TensorArray]]:
            results = _results(fn(pack_as(elems, [array.read(index) for array in rows])), signature)
            return index + 1, [array.write(index, result) for array, result in zip(arrays, results)]

        empty = [_result_array(leaf, count, infer_shape) for leaf in flatten(signature)]
        _, filled = while_loop(lambda index, _: index < count, step, (0, empty), None, parallel_iterations or 10)
        stacked = [array.stack() for array in filled]
        for tensor, array in zip(stacked, filled):
            tensor.set_shape(with_leading(known_count, array.element_shape.dims))
        return pack_as(signature, stacked)


def _row_count(tensors: list[Tensor]) -> Dim:
    if not tensors or any(tensor.shape.dims == () for tensor in tensors):
        hint = "a list stands for several tensors; make one of it with graphtool.constant"
        raise BuildError("bad-argument", "elems must hold tensors that have rows, and no scalars", hint=hint)
    count = None
    for tensor in tensors:
        count = merge_dim(count, (tensor.shape.dims or (None,))[0], "the numbers of rows in elems")
    return count


def _result_array(leaf: Any, count: Tensor, infer_shape: bool) -> TensorArray:
    dtype, shape = (leaf.dtype, leaf.shape) if isinstance(leaf, TensorSpec) else (leaf, None)
    return TensorArray(dtype, count, infer_shape=infer_shape, element_shape=shape)


def _results(returned: Any, signature: Any) -> list[Tensor]:
    hint = "say what it returns with fn_output_signature"
    try:
        pairs = zip(values_for(signature, returned), flatten(signature))
        return [
            as_tensor(value, leaf.dtype if isinstance(leaf, TensorSpec) else as_dtype(leaf)) for value, leaf in pairs
        ]
    except (LookupError, GraphError) as error:
        raise BuildError(
            "type-mismatch", f"fn must return {signature!r}, but returns {returned!r}", hint=hint
        ) from error
