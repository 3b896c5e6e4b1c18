import subprocess
import sys

import numpy as np
import scipy.special

from tests.ops.numeric_harness import compute


def test_single_precision_erf_is_accurate_at_every_scale():
    x = np.concatenate([np.linspace(-6, 6, 100_001), np.geomspace(1e-30, 3e38, 1000)]).astype(np.float32)
    np.testing.assert_allclose(compute("Erf", x), scipy.special.erf(x.astype(np.float64)), rtol=4e-7)


def test_common_activations_do_not_import_scipy():
    script = """
import sys, numpy
from graphtool.ops.registry import find_kernel
for op in ("Erf", "Sigmoid", "Tanh"):
    find_kernel(op)(numpy.ones(2, "float32"))
print("scipy" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
