"""Reading a table as the model's setup has left it. The ops that change one have no rule, and so are refused."""

from typing import Any

import numpy as np

from graphtool.export.building.builder import ir_tensor
from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.translation import Translator
from graphtool.ops.families.lookup.tables import StaticTable, Table
from graphtool.ops.families.state.handles import DEFAULT_CONTAINER
from graphtool.ops.registry import onnx_rule
from graphtool.ops.traits import MUTABLE_TABLES, STATIC_TABLES
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array

_LISTS = {dtypes.string: ("strings", "string"), dtypes.int64: ("int64s", "int64"), dtypes.float32: ("floats", "float")}


@onnx_rule(*STATIC_TABLES, *MUTABLE_TABLES)
def table_handle(
    b: Translator, *markers: Tensor, container: str, shared_name: str, use_node_name_sharing: bool
) -> Tensor:
    name = shared_name or (b.node.name if use_node_name_sharing else "")
    table = b.resources.get(("table", container or DEFAULT_CONTAINER, name))
    if any(marker.rank != 0 for marker in markers):
        raise Refusal("its keys are vectors, and ONNX looks up only single strings and integers")
    if not isinstance(table, Table) or (isinstance(table, StaticTable) and not table.is_initialized):
        raise Refusal("nothing fills this table when the model is loaded")
    return b.handle(table)


def _encoded(b: Translator, keys: Tensor, known: Array, values: Array, default: Any) -> Tensor:
    """Add a LabelEncoder. It takes no empty lists."""
    if not len(known):
        return b.op("Expand", b.constant(default, dtypes.as_dtype(values.dtype)), b.shape(keys)).with_dims(keys.dims)
    keys, dtype = keys if keys.dtype is dtypes.string else keys.cast(dtypes.int64), dtypes.as_dtype(values.dtype)
    for listed in (known, values, np.array([default], values.dtype)):
        ir_tensor(listed, dtypes.as_dtype(listed.dtype))  # It refuses bytes that are no text.
    attributes = {
        f"keys_{_LISTS[keys.dtype][0]}": _listed(known),
        f"values_{_LISTS[dtype][0]}": _listed(values),
        f"default_{_LISTS[dtype][1]}": _listed(np.array([default], values.dtype))[0],
    }
    return b.op("LabelEncoder", keys, dtype=dtype, **attributes).with_dims(keys.dims)


def _listed(array: Array) -> list[Any]:
    return [item.decode() for item in array] if array.dtype == object else list(array.tolist())


def _table_of(handle: Tensor) -> Table:
    if not isinstance(handle.content, Table):
        raise Refusal("its table is not known before the model runs")
    return handle.content


@onnx_rule("LookupTableFind", "LookupTableFindV2")
def find(b: Translator, handle: Tensor, keys: Tensor, default: Tensor) -> Tensor:
    table = _table_of(handle)
    if (keys.dtype, default.dtype) != (table.key_dtype, table.value_dtype):
        raise Refusal(f"its table maps {table.key_dtype} to {table.value_dtype}")
    if not (keys.dtype is dtypes.string or keys.dtype.is_integer):
        raise Refusal("ONNX looks up only single strings and integers")
    known, values = Table.export(table)  # A dense table's own has the empty buckets too.
    known = known.ravel()
    if default.dtype in _LISTS and not table.value_shape and default.value is not None and default.rank == 0:
        return _encoded(b, keys, known, values, default.value.item())
    # The place -1 is that of a spare row, so that an empty table has one to read too.
    places = _encoded(b, keys, known, np.arange(len(known), dtype=np.int64), -1)
    spare = np.full((1, *table.value_shape), b"" if default.dtype is dtypes.string else 0, values.dtype)
    found = b.op("Gather", b.constant(np.concatenate([values, spare]), default.dtype), places)
    is_missing = places < 0
    if table.value_shape:
        is_missing = b.op("Unsqueeze", is_missing, list(range(-len(table.value_shape), 0)))
    return b.op("Where", is_missing, default, found)


@onnx_rule("LookupTableSize", "LookupTableSizeV2")
def size(b: Translator, handle: Tensor) -> Tensor:
    return b.constant(len(_table_of(handle).entries), dtypes.int64)
