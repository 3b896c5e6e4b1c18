import numpy as np
import pytest

from graphtool import Graph
from graphtool.export.assembling import assembled
from graphtool.export.building.tensors import Refusal
from graphtool.export.opsets import DEFAULT_OPSET
from graphtool.export.translation import Translator
from graphtool.ops.facts import Fact
from graphtool.tensors.dtypes import as_dtype
from tests.export.harness import op_counts, run_onnx

IMAGE = np.random.default_rng(0).standard_normal((2, 3, 4, 5)).astype(np.float32)
LAST = IMAGE.transpose(0, 2, 3, 1)
BIAS = np.float32([1, 2, 3])


def built(function, x, opset=DEFAULT_OPSET):
    b = Translator(Graph(), opset)
    given = b.add_input(b.unique_name("x"), Fact((None, *x.shape[1:]), dtype=as_dtype(x.dtype)))
    b.add_output(b.unique_name("y"), function(b, given))
    model, _ = assembled(b)
    return run_onnx(model, {"x": x})["y"], op_counts(model.graph)


BETWEEN_LAYERS = {
    "bias": (lambda b, x: b.op("Relu", x + BIAS), np.maximum(LAST + BIAS, 0)),
    "concat": (lambda b, x: b.op("Concat", x, x * 2, axis=-1), np.concatenate([LAST, LAST * 2], -1)),
    "mean": (
        lambda b, x: x * b.reduce("ReduceMean", x, [1, 2], keep_dims=True),
        LAST * LAST.mean((1, 2), None, None, True),
    ),
    "pad": (lambda b, x: b.op("Pad", x, [0, 1, 0, 0, 0, 0, 2, 3]), np.pad(LAST, [(0, 0), (1, 0), (0, 2), (0, 3)])),
    "tile": (lambda b, x: b.op("Tile", x, [1, 2, 1, 3]), np.tile(LAST, [1, 2, 1, 3])),
    "slice": (lambda b, x: b.op("Slice", x, [1, 0], [3, 2], [1, -1]), LAST[:, 1:3, :, :2]),
    "split": (lambda b, x: b.ops("Split", x, [1, 2], axis=3, count=2)[1], LAST[..., 1:]),
    "gather": (lambda b, x: b.op("Gather", x, [2, 0], axis=3), LAST[..., [2, 0]]),
    "squeeze": (lambda b, x: b.op("Unsqueeze", b.op("Gather", x, 1, axis=1), [1]), LAST[:, 1:2]),
    "shape": (lambda b, x: x + b.shape(x, 0).cast(x.dtype), LAST + 2),
}


@pytest.mark.parametrize("name", BETWEEN_LAYERS)
def test_ops_between_layers_leave_no_transpose(name):
    function, wanted = BETWEEN_LAYERS[name]
    got, ops = built(lambda b, x: function(b, x.transposed([0, 2, 3, 1])).transposed([0, 3, 1, 2]), IMAGE)
    np.testing.assert_allclose(got, wanted.transpose(0, 3, 1, 2), 1e-5, 1e-6)
    assert "Transpose" not in ops


@pytest.mark.parametrize("opset", [14, DEFAULT_OPSET])
@pytest.mark.parametrize("axes", [[0], [1], [3], [1, 2], [-1, 0]])
def test_a_reduction_before_a_transpose_keeps_the_order_of_the_other_axes(axes, opset):
    got, _ = built(lambda b, x: b.reduce("ReduceMax", x.transposed([0, 2, 3, 1]), axes), IMAGE, opset)
    np.testing.assert_array_equal(got, LAST.max(tuple(axes)))


def test_a_narrow_integer_without_a_kernel_is_widened_and_wraps():
    got, ops = built(lambda b, x: b.op("CumSum", x, 0), np.int8([100, 100]))
    assert (got.tolist(), got.dtype, ops["Cast"]) == ([100, -56], np.int8, 2)


def test_what_the_runtime_or_the_opset_lacks_is_refused():
    with pytest.raises(Refusal, match="no Tan for float64"):
        built(lambda b, x: b.op("Tan", x), np.zeros(2))
    with pytest.raises(Refusal, match="Gelu only from opset 20"):
        built(lambda b, x: b.op("Gelu", x), BIAS, 17)
