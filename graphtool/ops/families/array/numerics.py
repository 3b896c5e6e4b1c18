"""Stopping a run at the first NaN or infinity."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import like_first
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array


@kernel("CheckNumerics", "CheckNumericsV2")
def check_numerics(x: Array, *, op: str, message: str) -> Array:
    if np.isfinite(x).all():
        return x
    infinities = {"Inf": np.isinf(x)} if op == "CheckNumerics" else {"-Inf": x == -np.inf, "+Inf": x == np.inf}
    found = [name for name, places in (infinities | {"NaN": np.isnan(x)}).items() if places.any()]
    raise OpError(f"{message} : Tensor had {' and '.join(found)} values")


shape_rule("CheckNumerics", "CheckNumericsV2")(like_first)
