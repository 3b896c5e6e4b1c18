import numpy as np
import pytest

from graphtool import GraphError, Variable, as_dtype
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import as_array


@pytest.mark.parametrize(
    ("value", "dtype"), [(1, "int32"), (2**40, "int64"), (1.0, "float32"), ([True], "bool"), (np.ones(1), "float64")]
)
def test_natural_dtype(value, dtype):
    assert as_array(value).dtype == dtype


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(1.5, "int32"), (300, "uint8"), (1, "string"), ("1", "float32"), (1, "bool"), ([[1], []], "int32")],
)
def test_conversions_that_change_the_meaning_are_refused(value, dtype):
    with pytest.raises(GraphError):
        as_array(value, dtypes.as_dtype(dtype))


@pytest.mark.parametrize("value", [Variable(np.float64(0.1)), [[np.float64([0.1])]]])
def test_what_holds_an_array_keeps_its_precision(value):
    assert as_array(value).item() == 0.1


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        ([1, 2**63 + 1], "uint64", [1, 2**63 + 1]),
        ([2**70], "float32", [2.0**70]),
        ([2**70], "bfloat16", [2.0**70]),
        (np.array([1, 2], object), "int32", [1, 2]),
        (np.longdouble(1), "float32", 1),
        (np.zeros(0, complex), "float32", []),
        ([-8, 7], "int4", [-8, 7]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_numbers_that_numpy_types_oddly_convert_exactly(value, dtype, expected):
    array = as_array(value, as_dtype(dtype))
    assert (array.dtype, array.tolist()) == (dtype, expected)


@pytest.mark.parametrize(
    ("value", "dtype", "message"),
    [
        (100, "int4", "do not fit"),
        (2**70, "int64", "do not fit"),
        ([-1, 2**63], "uint64", "do not fit"),
        ([1.5, 2**63], "uint64", "float values"),
        ([10**400], "float64", "too large"),
        ([1, None], "float32", "NoneType values"),
        ("\ud800", "string", "not valid Unicode"),
    ],
)
def test_a_refusal_names_the_cause(value, dtype, message):
    with pytest.raises(GraphError, match=message):
        as_array(value, as_dtype(dtype))


@pytest.mark.parametrize("value", [None, True, (np.int32, -1)])
def test_what_is_no_dtype_is_refused(value):
    with pytest.raises(GraphError, match="is not a dtype"):
        as_dtype(value)
