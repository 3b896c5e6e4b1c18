from types import SimpleNamespace

import numpy as np
import pytest

from graphtool.diagnostics import OpError
from graphtool.tensors import dtypes
from tests.ops.numeric_harness import compute

BATCH = (np.array([[0, 1], [2, 0], [2, 3]]), np.array([b"a", b"b\0", b""], object), np.array([3, 4]))


def lists(parts):
    return [part.tolist() for part in parts]


@pytest.mark.parametrize("out_type", [dtypes.string, dtypes.variant])
@pytest.mark.parametrize(("op", "shape"), [("SerializeSparse", (3,)), ("SerializeManySparse", (3, 3))])
def test_serialized_tensor_comes_back(op, shape, out_type):
    packed = compute(op, *BATCH, T=dtypes.string, out_type=out_type)
    assert packed.shape == shape
    assert lists(compute("DeserializeSparse", packed, dtype=dtypes.string)) == lists(BATCH)


def test_batch_takes_the_largest_size_of_its_examples():
    examples = [(np.array([[at]]), np.float32([at]), np.array([at + 1])) for at in (4, 1)]
    packed = np.stack(
        [compute("SerializeSparse", *each, T=dtypes.float32, out_type=dtypes.string) for each in examples]
    )
    assert lists(compute("DeserializeManySparse", packed, dtype=dtypes.float32)) == [[[0, 4], [1, 1]], [4, 1], [2, 5]]
    with pytest.raises(OpError, match="type int32, but found float32"):
        compute("DeserializeManySparse", packed, dtype=dtypes.int32)


def test_other_bytes_are_refused():
    with pytest.raises(OpError, match="not a serialized part"):
        compute("DeserializeSparse", np.array([b"\xff"] * 3, object), dtype=dtypes.int32)


def test_map_gives_each_tensor_back_once():
    attrs = {"context": SimpleNamespace(node_name="add", resources={}), "container": "", "shared_name": "map"}
    handles = compute("AddManySparseToTensorsMap", *BATCH, **attrs)
    last = compute("AddSparseToTensorsMap", np.array([[2]]), np.array([b"z"], object), np.array([4]), **attrs)
    indices, values, shape = compute(
        "TakeManySparseFromTensorsMap", np.append(handles, last), dtype=dtypes.string, **attrs
    )
    assert (indices[-1].tolist(), values.tolist(), shape.tolist()) == ([3, 2], [b"a", b"b\0", b"", b"z"], [4, 4])
    with pytest.raises(OpError, match="no sparse tensor has the handle 0"):
        compute("TakeManySparseFromTensorsMap", handles, dtype=dtypes.string, **attrs)
