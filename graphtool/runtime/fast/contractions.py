"""An Einsum as a matrix product between views, so that it is fused like any other product."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from graphtool.opdefs.registry import find_op
from graphtool.ops.binding import bind_kernel
from graphtool.ops.families.linalg.einsum import Labels, resolve
from graphtool.ops.registry import find_kernel
from graphtool.runtime.planning.steps import Operation, Step, Value
from graphtool.tensors.arrays import Array


def as_matrix_product(step: Step, operands: Sequence[Array]) -> list[Step] | None:
    """Return steps that give an Einsum's result for operands of these shapes.

    There are none if it broadcasts, takes a diagonal, or sums an axis that only one operand has.
    """
    assert step.operation is not None
    if len(operands) != 2 or any(array.dtype != np.float32 or not array.size for array in operands):
        return None
    (left, right), output, _ = resolve(step.operation.signature.attrs["equation"], tuple(x.shape for x in operands))
    axes = set(zip(left + right, operands[0].shape + operands[1].shape))
    sizes = dict(axes)
    if len(sizes) < len(axes) or any(len(set(labels)) < len(labels) for labels in (left, right, output)):
        return None
    if not set(left) ^ set(right) <= set(output):
        return None
    batch = tuple(label for label in output if label in left and label in right)
    rows = tuple(label for label in output if label not in right)
    columns = tuple(label for label in output if label not in left)
    inner = tuple(label for label in left if label not in output)
    steps: list[Step] = []

    def add(op: str, x: Value, y: Value, out: Value | None = None) -> Value:
        steps.append(_step(op, (x, y), out or Value(), step))
        return steps[-1].outputs[0]

    def matrices(value: Value, labels: Labels, first: Labels, second: Labels) -> Value:
        ordered = add("Transpose", value, _vector([labels.index(label) for label in batch + first + second]))
        groups = [*((label,) for label in batch), first, second]
        return add("Reshape", ordered, _vector([prod(sizes[label] for label in group) for group in groups]))

    x, y = matrices(step.inputs[0], left, rows, inner), matrices(step.inputs[1], right, inner, columns)
    order = batch + rows + columns
    product = add("Reshape", add("BatchMatMulV2", x, y), _vector([sizes[label] for label in order]))
    add("Transpose", product, _vector([order.index(label) for label in output]), step.outputs[0])
    return steps


def _vector(entries: list[int]) -> Value:
    return Value(np.array(entries, np.int32))


def _step(op: str, inputs: tuple[Value, ...], output: Value, like: Step) -> Step:
    spec: Any = find_op(op)
    kernel: Any = find_kernel(op)
    signature = spec.signature(spec.make_attrs({"T": "float32"}))
    return Step(
        bind_kernel(kernel, signature), inputs, (output,), None, like.location, Operation(signature, True, True)
    )
