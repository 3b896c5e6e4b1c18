from types import SimpleNamespace

import numpy as np
import pytest

from graphtool.diagnostics import OpError
from graphtool.opdefs.registry import find_op
from graphtool.ops.binding import bind_kernel
from graphtool.ops.families.state.tensor_array import TensorArray
from graphtool.ops.registry import find_kernel
from graphtool.tensors import dtypes

ROWS = np.arange(6, dtype=np.float32).reshape(3, 2)
FLOW = np.zeros((), np.float32)


def run(op, *inputs):
    """TensorFlow no longer builds the older ops, so they cannot be recorded."""
    spec = find_op(op)
    wanted = {"dtype": "float32", "T": "float32", "elem_type": "float32", "source": "gradients"}
    signature = spec.signature(spec.make_attrs({name: wanted[name] for name in wanted.keys() & spec.attr_kinds}))
    return bind_kernel(find_kernel(op), signature, SimpleNamespace(node_name="array"))(*inputs)


@pytest.mark.parametrize("version", ["", "V2"])
def test_older_ops_find_the_array_and_its_gradient_through_string_handles(version):
    (handle,) = run(f"TensorArray{version}", np.array(3))
    run(f"TensorArrayScatter{version}", handle, np.array([2, 1, 0]), ROWS, FLOW)
    assert run(f"TensorArrayGather{version}", handle, np.array([0]), FLOW)[0].tolist() == [[4, 5]]
    (gradient,) = run(f"TensorArrayGrad{version}", handle if version else handle.read(), FLOW)
    for _ in range(2):
        run(f"TensorArrayWrite{version}", gradient, np.array(1), ROWS[1], FLOW)
    assert run(f"TensorArrayConcat{version}", gradient, FLOW)[0].tolist() == [0, 0, 4, 6, 0, 0]
    run(f"TensorArrayClose{version}", handle)
    with pytest.raises(OpError, match="closed"):
        run(f"TensorArraySize{version}", handle, FLOW)


def test_the_oldest_ops_unpack_and_pack():
    (handle,) = run("TensorArray", np.array(3))
    run("TensorArrayUnpack", handle, ROWS, FLOW)
    assert run("TensorArrayPack", handle, FLOW)[0].tolist() == ROWS.tolist()


def test_the_oldest_stack_is_last_in_first_out():
    (handle,) = run("Stack")
    for row in ROWS:
        run("StackPush", handle, row)
    assert run("StackPop", handle)[0].tolist() == [4, 5]
    run("StackClose", handle)
    with pytest.raises(OpError, match="closed"):
        run("StackPop", handle)


def test_overwriting_can_be_allowed_even_after_a_read():
    array = TensorArray(dtypes.float32, 1, allow_overwrite=True)
    for row in ROWS:
        array.write(0, -row)
        array.write(0, row)
        assert array.read(0).tolist() == row.tolist()


def test_stacking_a_huge_unwritten_array_is_refused_at_once():
    with pytest.raises(OpError) as refusal:
        TensorArray(dtypes.float32, 2**31 - 1, element_shape=(1000,)).stack()
    assert refusal.value.code == "tensor-too-large"
