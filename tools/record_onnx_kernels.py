"""Record for which dtypes the installed ONNX Runtime has CPU kernels.

Usage: python -m tools.record_onnx_kernels

Run it with the oldest release that pyproject.toml allows: later ones only add kernels.
"""

import json
from collections import defaultdict

from onnxruntime.capi._pybind_state import get_all_opkernel_def

from graphtool.export.building.operators import DTYPES, KERNELS, ML_DOMAIN
from graphtool.export.opsets import ML_OPSET, OPSETS


def installed_kernels() -> dict[str, list[list]]:
    """Return each op's kernels, as a first and a last version and the dtypes of each type variable."""
    merged: dict[tuple, set[str]] = defaultdict(set)
    for kernel in get_all_opkernel_def():
        first, last = kernel.version_range
        lowest = {"": OPSETS[0], ML_DOMAIN: ML_OPSET}.get(kernel.domain)
        if kernel.provider != "CPUExecutionProvider" or lowest is None or last < lowest or first > OPSETS[-1]:
            continue
        constraints = sorted(kernel.type_constraints.items())
        types = [(name, " ".join(t for t in sorted(DTYPES) if f"tensor({t})" in given)) for name, given in constraints]
        (name, own), *others = types or [("", "")]
        merged[kernel.op_name, first, min(last, OPSETS[-1]), name, *others].update(own.split())
    kernels = defaultdict(list)
    for (op, first, last, name, *others), own in sorted(merged.items()):
        kernels[op].append([first, last, {name: " ".join(sorted(own)), **dict(others)}])
    return kernels


if __name__ == "__main__":
    lines = [f"{json.dumps(op)}: {json.dumps(kernels)}" for op, kernels in installed_kernels().items()]
    KERNELS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8", newline="\n")
