import numpy as np

from graphtool.ops.facts import Fact
from tests.ops.numeric_harness import compute, infer


def test_mean_of_a_large_image_does_not_drift():
    image = np.full((1, 1000, 1000, 2), 0.1, np.float32)
    np.testing.assert_allclose(compute("Mean", image, np.array([1, 2]), keep_dims=False), 0.1, rtol=1e-6)


def test_product_of_sizes_is_known_when_one_is_zero():
    axis = Fact((), value=np.array(0))
    assert infer("Prod", Fact((2,), partial=(None, 0)), axis, keep_dims=False).integer() == 0
    assert infer("Prod", Fact((2,), partial=(None, 3)), axis, keep_dims=False) == ()
