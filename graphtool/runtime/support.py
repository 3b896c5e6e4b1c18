"""Which ops run."""

from graphtool.opdefs.registry import bundled_ops, op_names
from graphtool.ops.traits import PYTHON_CALLBACKS
from graphtool.runtime.kernels import can_run


def running_ops() -> dict[str, bool]:
    """Return whether each op runs, by name: all current and custom ops, and the retired ones that still do."""
    retired = filter(can_run, bundled_ops("retired"))
    return {op: can_run(op) for op in sorted({*op_names(), *retired})}


def verdict(op: str) -> str:
    """Return whether an op runs, in words."""
    if can_run(op):
        return "runs"
    if op in PYTHON_CALLBACKS:
        return "never runs: it calls back into Python"
    return "has no kernel: feed its outputs, or add one with graphtool.register_kernel"
