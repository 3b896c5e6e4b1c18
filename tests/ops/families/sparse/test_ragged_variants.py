import numpy as np
import pytest

from graphtool.diagnostics import OpError
from graphtool.tensors import dtypes
from tests.ops.numeric_harness import compute

OUTER, INNER, VALUES = np.array([0, 2, 2, 3]), np.array([0, 1, 4, 5]), np.arange(5, dtype=np.float32)


def decoded(encoded, inner_rank, rank, dtype=dtypes.float32):
    attrs = {"input_ragged_rank": inner_rank, "output_ragged_rank": rank, "Tvalues": dtype}
    nested_splits, values = compute("RaggedTensorFromVariant", encoded, **attrs)
    return [splits.tolist() for splits in nested_splits], values.tolist()


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("nested_splits", [[], [INNER], [OUTER, INNER]])
def test_encoded_tensor_comes_back(nested_splits, batched):
    encoded = compute("RaggedTensorToVariant", nested_splits, VALUES, batched_input=batched)
    assert encoded.ndim == batched
    assert decoded(encoded, -1, len(nested_splits)) == ([splits.tolist() for splits in nested_splits], VALUES.tolist())


def test_each_row_of_a_batch_decodes_alone():
    encoded = compute("RaggedTensorToVariant", [OUTER, INNER], VALUES, batched_input=True)
    assert decoded(encoded[0, ...], 1, 1) == ([[0, 1, 4]], [0, 1, 2, 3])
    assert decoded(encoded[1, ...], 1, 1) == ([[0]], [])
    with pytest.raises(OpError, match="type int32, but found float32"):
        decoded(encoded, 1, 2, dtypes.int32)


def test_gradient_is_zero_for_a_row_that_has_none():
    encoded = compute("RaggedTensorToVariant", [INNER], VALUES + 1, batched_input=True)
    encoded[0], encoded[1] = encoded[0] + encoded[0], None
    gradient = compute("RaggedTensorToVariantGradient", encoded, INNER, np.array([5]), Tvalues=dtypes.float32)
    assert gradient.tolist() == [2, 0, 0, 0, 5]
