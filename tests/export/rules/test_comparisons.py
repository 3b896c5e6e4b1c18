import numpy as np
import pytest

from tests.export.harness import exported_ops, one_op


def compared(op, first, second):
    return one_op(op, ("x", first), ("z", second), incompatible_shape_error=False)


@pytest.mark.parametrize("op", ["Equal", "NotEqual"])
@pytest.mark.parametrize("declared", [(None, None), None])
def test_shapes_that_clash_only_in_a_run_give_a_scalar(op, declared):
    shapes = [(2, 3), (1, 3), (2, 2), (0, 3), (3, 1)] + [(), (3,), (2,), (4, 2, 3)] * (declared is None)
    x = np.eye(2, 3, dtype=np.float32)
    exported_ops(*compared(op, (None, 3), declared), *({"x": x, "z": np.ones(each, np.float32)} for each in shapes))


@pytest.mark.parametrize("shapes", [(None, ()), ((None, 3), (3,)), ((None, 1), (1, None))])
def test_shapes_that_always_broadcast_need_no_branch(shapes):
    assert exported_ops(*compared("Equal", *shapes)) == {"Equal": 1}
