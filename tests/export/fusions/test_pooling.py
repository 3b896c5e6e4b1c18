import pytest

from tests.export.fusions.formulas import normal, ops_of

LAYER = "Conv2D", "x", normal(3, 3, 3, 4), {"strides": (1, 1, 1, 1), "padding": "SAME"}


@pytest.mark.parametrize("keep_dims", [False, True])
@pytest.mark.parametrize(
    ("axes", "op"),
    [([1, 2], "GlobalAveragePool"), ([-2, 1], "GlobalAveragePool"), ([2, 3], "ReduceMean"), ([1], "ReduceMean")],
)
def test_only_a_mean_over_whole_images_is_a_global_pool(axes, op, keep_dims):
    ops = ops_of(("Mean", LAYER, axes, {"keep_dims": keep_dims}), (2, 5, 6, 3))
    assert ops.keys() & {"GlobalAveragePool", "ReduceMean"} == {op}


@pytest.mark.parametrize("shape", [(0, 2, 3, 4), (2, 0, 3, 4), (2, 3, 0, 4)])
def test_empty_images_give_the_same_means(shape):
    assert ("GlobalAveragePool" in ops_of(("Mean", "x", [2, 3]), shape)) is all(shape[1:])


@pytest.mark.parametrize(("sizes", "reshapes"), [([-1, 1, 1, 4], 0), ([-1, 1, 1, 2], 1), ([-1, 4, 1, 1], 1)])
def test_a_reshape_that_restores_the_axes_goes(sizes, reshapes):
    means = "Reshape", ("Mean", LAYER, [1, 2]), sizes
    ops = ops_of(("Mul", LAYER, means) if sizes[-1] == 4 else means, (2, 5, 6, 3))
    assert (ops["GlobalAveragePool"], ops["Reshape"]) == (1, reshapes)
