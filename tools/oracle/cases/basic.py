"""Constants and identities."""

from collections.abc import Iterator

import numpy as np

from tools.oracle.case import Case, Quantized, sample


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in ("float32", "float16", "bfloat16", "int8", "uint64", "bool", "complex128", "string"):
        for shape in ((), (0, 2), (2, 3)):
            yield Case("Identity", sample(rng, shape, dtype))
    yield Case("Identity", Quantized(sample(rng, 3, "uint8"), "quint8"))
    for op in ("DeepCopy", "GuaranteeConst", "PreventGradient", "Snapshot", "StopGradient"):
        yield Case(op, sample(rng, (2, 2)))
    yield Case("IdentityN", [sample(rng, 2), sample(rng, (1, 2), "string")])
    yield Case("PlaceholderWithDefault", sample(rng, (2, 3)), shape=[None, 3])
