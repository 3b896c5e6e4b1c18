"""The ops that make and use tables, with ref handles (V1) or resources (V2)."""

from graphtool.ops.common_rules import scalar
from graphtool.ops.context import KernelContext
from graphtool.ops.facts import Content, Fact
from graphtool.ops.families.lookup.tables import DenseTable, StaticTable, Table
from graphtool.ops.families.state.elements import known_sizes
from graphtool.ops.families.state.handles import PAIR, Handle, held, no_outputs, ref_handle, shared
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array, boxed
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, merge, merge_dim, with_rank, with_rank_at_least

_REF_TABLES = ("HashTable", "MutableHashTable", "MutableHashTableOfTensors", "MutableDenseHashTable")
_TABLES = (*_REF_TABLES, *(f"{op}V2" for op in _REF_TABLES), *(f"Anonymous{op}" for op in _REF_TABLES))


@kernel(*_TABLES)
def create(
    *markers: Array,
    key_dtype: DType,
    value_dtype: DType,
    value_shape: Shape = (),
    initial_num_buckets: int = 0,
    max_load_factor: float = 0,
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
    op: str,
    context: KernelContext,
) -> Handle:
    name = shared_name or context.node_name

    def new_table() -> Table:
        kind = Table if "Mutable" in op else StaticTable
        table = kind(name, key_dtype, value_dtype, known_sizes(value_shape, "a table"))
        return DenseTable(table, markers, initial_num_buckets, max_load_factor) if markers else table

    if op.startswith("Anonymous"):
        return boxed(new_table())
    table = shared(context, "table", container, name if use_node_name_sharing else shared_name, new_table)
    return ref_handle(table, name) if op in _REF_TABLES else boxed(table)


@shape_rule(*_TABLES)
def create_shape(*markers: Fact, key_dtype: DType, value_dtype: DType, value_shape: Shape = (), op: str) -> Fact:
    contents = Content(key_dtype, markers[0].dims if markers else ()), Content(value_dtype, value_shape)
    return Fact(PAIR if op in _REF_TABLES else (), handle=contents)


@kernel("LookupTableFind", "LookupTableFindV2")
def find(handle: Handle, keys: Array, default: Array) -> Array:
    return held(handle, Table).find(keys, default)


@shape_rule("LookupTableFind", "LookupTableFindV2")
def find_shape(handle: Fact, keys: Fact, _default: Fact) -> Shape:
    if handle.handle is None or len(handle.handle) != 2:
        return None
    key_dims, value_dims = (content.dims for content in handle.handle)
    if keys.dims is None or key_dims is None or value_dims is None:
        return None
    return keys.dims[: len(keys.dims) - len(key_dims)] + value_dims


@kernel("LookupTableInsert", "LookupTableInsertV2")
def insert(handle: Handle, keys: Array, values: Array) -> None:
    held(handle, Table).insert(keys, values)


@kernel("LookupTableRemoveV2")
def remove(handle: Array, keys: Array) -> None:
    held(handle, Table).remove(keys)


@kernel("LookupTableImport", "LookupTableImportV2")
def load(handle: Handle, keys: Array, values: Array) -> None:
    held(handle, Table).load(keys, values)


@kernel("InitializeTable", "InitializeTableV2")
def initialize(handle: Handle, keys: Array, values: Array) -> None:
    with_rank(keys.shape, 1, "the keys")
    held(handle, StaticTable).load(keys, values)


@shape_rule("InitializeTable", "InitializeTableV2")
def initialize_shape(_handle: Fact, keys: Fact, values: Fact) -> None:
    merge(with_rank(keys.dims, 1, "the keys"), values.dims, "the shapes of the keys and values")


@shape_rule("LookupTableImportV2")
def import_shape(_handle: Fact, keys: Fact, values: Fact) -> None:
    count = with_rank(keys.dims, 1, "the keys")[0]
    if dims := with_rank_at_least(values.dims, 1, "the values"):
        merge_dim(count, dims[0], "the numbers of keys and values")


@kernel("LookupTableExport", "LookupTableExportV2")
def export(handle: Handle) -> tuple[Array, Array]:
    return held(handle, Table).export()


@shape_rule("LookupTableExport", "LookupTableExportV2")
def export_shape(_handle: Fact) -> tuple[Shape, Shape]:
    """Even the ranks depend on the kind of table."""
    return None, None


@kernel("LookupTableSize", "LookupTableSizeV2")
def size(handle: Handle) -> int:
    return len(held(handle, Table).entries)


shape_rule("LookupTableSize", "LookupTableSizeV2")(scalar)
shape_rule("LookupTableInsert", "LookupTableInsertV2", "LookupTableRemoveV2")(no_outputs)
shape_rule("LookupTableImport")(no_outputs)
