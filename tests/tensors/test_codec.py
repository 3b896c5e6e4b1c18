import numpy as np
import pytest
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st

from graphtool import GraphError, proto, tensor_limit
from graphtool.tensors import dtypes
from graphtool.tensors.codec import StoredTensor, decode_tensor, encode_tensor

NUMERIC = [dtype for dtype in map(dtypes.from_enum, range(1, 34)) if not dtype.is_object]


def tensor(dtype, size, values):
    return text_format.Parse(f"dtype: {dtype} tensor_shape {{ dim {{ size: {size} }} }} {values}", proto.TensorProto())


@pytest.mark.parametrize(
    ("dtype", "values", "expected"),
    [
        ("DT_FLOAT", "float_val: [1, 2.5]", [1, 2.5, 2.5]),
        ("DT_DOUBLE", "", [0, 0, 0]),
        ("DT_INT8", "int_val: [-1, 2, 3, 4]", [-1, 2, 3]),
        ("DT_UINT64", "uint64_val: 18446744073709551615", [2**64 - 1] * 3),
        ("DT_QUINT8", r"tensor_content: '\377\001\000'", [255, 1, 0]),
        ("DT_HALF", "half_val: [15360, 49152]", [1, -2, -2]),
        ("DT_BFLOAT16", "half_val: [16256, 49152]", [1, -2, -2]),
        ("DT_COMPLEX64", "scomplex_val: [1, 2, 3, 4]", [1 + 2j, 3 + 4j, 3 + 4j]),
        ("DT_BOOL", r"tensor_content: '\002\000\001'", [True, False, True]),
        ("DT_STRING", r"string_val: ['a', 'b\000']", [b"a", b"b\0", b"b\0"]),
        ("DT_STRING", "", [b"", b"", b""]),
        ("DT_STRING", r"tensor_content: '\001\000\002abc'", [b"a", b"", b"bc"]),
    ],
)
def test_encodings(dtype, values, expected):
    array = decode_tensor(tensor(dtype, 3, values))
    assert array.tolist() == expected and not array.flags.writeable


@pytest.mark.parametrize("dtype", NUMERIC, ids=str)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 2)])
def test_round_trip(dtype, shape):
    array = np.ones(shape, dtype.numpy)
    decoded = decode_tensor(encode_tensor(array, dtype))
    assert (decoded.dtype, decoded.shape, decoded.tobytes()) == (array.dtype, shape, array.tobytes())


@pytest.mark.parametrize(
    "message",
    [
        tensor("DT_FLOAT", 2, "tensor_content: 'abcd'"),
        tensor("DT_STRING", 2, r"tensor_content: '\005a'"),
        tensor("DT_FLOAT", -1, ""),
        tensor("DT_FLOAT", 2**62, ""),
        tensor("DT_INVALID", 1, ""),
    ],
)
def test_malformed(message):
    with pytest.raises(GraphError) as caught:
        StoredTensor(message).check()
    assert caught.value.code == "bad-constant"


def test_a_declared_size_is_checked_before_it_is_allocated():
    StoredTensor(tensor("DT_FLOAT", 2**40, "float_val: 1")).check()
    with pytest.raises(GraphError, match="over the limit"):
        decode_tensor(tensor("DT_FLOAT", 2**40, "float_val: 1"))
    with tensor_limit(8), pytest.raises(GraphError, match="over the limit of 8"):
        decode_tensor(tensor("DT_FLOAT", 3, ""))


@given(st.integers(0, 35), st.lists(st.integers(-2, 4) | st.integers(0, 2**63 - 1), max_size=3), st.binary(max_size=12))
def test_any_tensor_decodes_or_is_refused(dtype, sizes, content):
    message = proto.TensorProto(dtype=dtype, tensor_shape={"dim": [{"size": n} for n in sizes]}, tensor_content=content)
    try:
        with tensor_limit(2**20):
            assert decode_tensor(message).shape == tuple(sizes)
    except GraphError as error:
        assert error.code in ("bad-constant", "tensor-too-large")
