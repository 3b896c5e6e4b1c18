import numpy as np
import pytest

from graphtool.diagnostics import OpError
from graphtool.ops.families.state.scatter import scatter_rows
from graphtool.ops.families.state.variables import assign, read_variable, read_variables, variable_cell
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import boxed


@pytest.fixture
def cell():
    return assign(variable_cell({}, "", "table"), np.zeros((3, 2), np.float32), validate_shape=True)


def add_one_to_row(cell, row):
    scatter_rows(cell, np.array([row]), np.ones((1, 2), np.float32), op="ScatterAdd")


def test_a_variable_is_known_by_container_and_name():
    resources = {}
    assert variable_cell(resources, "", "v") is variable_cell(resources, "localhost", "v")
    assert variable_cell(resources, "", "v") is not variable_cell(resources, "other", "v")


def test_a_sparse_update_reuses_the_array_that_nobody_else_holds(cell):
    address = cell.value.ctypes.data
    add_one_to_row(cell, 1)
    assert cell.value.ctypes.data == address
    assert cell.value[:, 0].tolist() == [0, 1, 0]


@pytest.mark.parametrize("keep", [lambda value: value, lambda value: value[1]], ids=["whole", "view"])
def test_a_sparse_update_leaves_earlier_reads_alone(cell, keep):
    snapshot = keep(read_variable(boxed(cell), dtype=dtypes.float32))
    add_one_to_row(cell, 1)
    assert not snapshot.any()
    assert read_variables([boxed(cell)], dtypes=(dtypes.float32,))[0].sum() == 2


def test_changing_a_fed_array_later_does_not_change_the_variable(cell):
    fed = np.ones((3, 2), np.float32)
    assign(cell, fed, validate_shape=True)
    fed[:] = 9
    assert cell.read().max() == 1


def test_reading_another_dtype_names_the_variable(cell):
    with pytest.raises(OpError, match=r"'table'.*holds float32, not int32"):
        read_variable(boxed(cell), dtype=dtypes.int32)
