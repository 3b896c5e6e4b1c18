import subprocess
import sys

import numpy as np
import scipy.special

from tests.ops.numeric_harness import compute


def test_single_precision_erf_is_accurate_at_every_scale():
    x = np.concatenate([np.linspace(-6, 6, 100_001), np.geomspace(1e-30, 3e38, 1000)]).astype(np.float32)
    np.testing.assert_allclose(compute("Erf", x), scipy.special.erf(x.astype(np.float64)), rtol=4e-7)


def test_single_precision_erfc_is_accurate_far_into_its_tail():
    x = np.append(np.linspace(-9, 9, 100_001), [-np.inf, np.inf, np.nan, -0.0]).astype(np.float32)
    np.testing.assert_allclose(compute("Erfc", x), scipy.special.erfc(x.astype(np.float64)), rtol=5e-6)


def test_common_activations_do_not_import_scipy(pytestconfig):
    script = """
import sys, numpy
from tests.ops.numeric_harness import compute
for op in ("Erf", "Erfc", "Sigmoid", "Tanh"):
    compute(op, numpy.ones(2, "float32"))
print("scipy" in sys.modules)
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True, cwd=pytestconfig.rootpath).strip() == "False"
    )
