"""Softmaxes over the last axis, and losses."""

from typing import Any

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import scalar
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import widened
from graphtool.ops.families.nn._operands import expect_shape
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims, Shape, broadcast, merge_dim, with_rank, with_rank_at_least

_FEW_CLASSES = 16


def _reduce_classes(combine: np.ufunc, x: Array) -> Any:
    classes = x.shape[-1]
    if not 1 < classes <= _FEW_CLASSES or x.size < 64 * classes**2:
        return combine.reduce(x, -1, keepdims=True, initial=-np.inf if combine is np.maximum else 0)
    # NumPy pays for each row that it reduces, so many short rows go faster column by column.
    result = combine(x[..., 0], x[..., 1])
    for column in range(2, classes):
        combine(result, x[..., column], out=result)
    return result[..., None]


def _shifted(logits: Array) -> Any:
    """Return a new array in which each row's maximum is zero, so that no exponential overflows."""
    with_rank_at_least(logits.shape, 1, "logits")
    logits = widened(logits)
    return logits - _reduce_classes(np.maximum, logits)


@kernel("Softmax")
def softmax(logits: Array) -> Any:
    result = _shifted(logits)
    np.exp(result, out=result)
    result /= _reduce_classes(np.add, result)
    return result


@kernel("LogSoftmax")
def log_softmax(logits: Array) -> Any:
    result = _shifted(logits)
    result -= np.log(_reduce_classes(np.add, np.exp(result)))
    return result


@shape_rule("Softmax", "LogSoftmax")
def softmax_shape(logits: Fact) -> Shape:
    return with_rank_at_least(logits.dims, 1, "logits")


@kernel("SoftmaxCrossEntropyWithLogits")
def cross_entropy(logits: Array, labels: Array) -> tuple[Array, Array]:
    with_rank(broadcast(logits.shape, labels.shape), 2, "the broadcast of logits and labels")
    logits, labels = np.broadcast_arrays(logits, widened(labels))
    check_allocation(logits.shape, labels.itemsize)
    logs = log_softmax(logits)
    return (labels * -logs).sum(1), np.exp(logs) - labels


@shape_rule("SoftmaxCrossEntropyWithLogits")
def cross_entropy_shape(logits: Fact, labels: Fact) -> tuple[Dims, Dims]:
    operands = [(None, None) if fact.dims is None else fact.dims for fact in (logits, labels)]
    dims = with_rank(broadcast(*operands), 2, "the broadcast of logits and labels")
    return dims[:1], dims


@kernel("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(logits: Array, labels: Array) -> tuple[Array, Array]:
    with_rank(logits.shape, 2, "logits")
    batch, classes = logits.shape
    expect_shape(labels, (batch,), "labels")
    if not classes:
        raise OpError("logits must have at least one class")
    if (wrong := labels[(labels < 0) | (labels >= classes)]).size:
        raise OpError(f"received a label value of {wrong[0]} which is outside the valid range of [0, {classes})")
    logs, chosen = log_softmax(logits), (np.arange(batch), labels)
    gradient = np.exp(logs)
    gradient[chosen] -= 1
    return -logs[chosen], gradient


@shape_rule("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy_shape(logits: Fact, labels: Fact) -> tuple[Dims, Dims]:
    batch, classes = with_rank(logits.dims, 2, "logits")
    batch = merge_dim(batch, with_rank(labels.dims, 1, "labels")[0], "the batch dimensions of logits and labels")
    return (batch,), (batch, classes)


@kernel("L2Loss")
def l2_loss(x: Array) -> Any:
    return np.square(widened(x)).sum() / 2


shape_rule("L2Loss")(scalar)
