"""Every update rule as an op: on refs or resources, and dense or on some rows.

A sparse op has its dense op's inputs, with `indices` after the gradient.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from inspect import signature
from typing import Any, NamedTuple, TypeVar

import numpy as np

from graphtool.opdefs.registry import find_op
from graphtool.ops.binding import keywords_of
from graphtool.ops.context import Ref
from graphtool.ops.facts import Fact
from graphtool.ops.families.state.elements import with_leading, without_leading
from graphtool.ops.families.state.variables import cell_of, content_shape, editing, read_as, store
from graphtool.ops.families.training import rules
from graphtool.ops.operands import check_indices
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, merge, with_rank, with_rank_at_least

T = TypeVar("T")
Rule = Callable[..., rules.Updated]

# Each rule with the number of variables that it updates.
_RULES: dict[str, tuple[Rule, int]] = {
    "AdaMax": (rules.adamax, 3),
    "Adadelta": (rules.adadelta, 3),
    "Adagrad": (rules.adagrad, 2),
    "AdagradDA": (rules.adagrad_dual_averaging, 3),
    "AdagradV2": (rules.adagrad_v2, 2),
    "Adam": (rules.adam, 3),
    "AdamWithAmsgrad": (rules.amsgrad, 4),
    "AddSign": (rules.add_sign, 2),
    "CenteredRMSProp": (rules.centered_rms_prop, 4),
    "Ftrl": (rules.ftrl, 3),
    "FtrlV2": (rules.ftrl_v2, 3),
    "GradientDescent": (rules.gradient_descent, 1),
    "KerasMomentum": (rules.keras_momentum, 2),
    "Momentum": (rules.momentum, 2),
    "PowerSign": (rules.power_sign, 2),
    "ProximalAdagrad": (rules.proximal_adagrad, 2),
    "ProximalGradientDescent": (rules.proximal_gradient_descent, 1),
    "RMSProp": (rules.rms_prop, 3),
}


class _Form(NamedTuple):
    rule: Rule
    variable_count: int
    grad_slot: int
    is_sparse: bool

    def parts(self, inputs: Sequence[T]) -> tuple[Sequence[T], Sequence[T], T, T | None, Sequence[T]]:
        """Return the variables, the scalars before the gradient, the gradient, its indices and the scalars after."""
        count, at = self.variable_count, self.grad_slot
        indices = inputs[at + 1] if self.is_sparse else None
        return inputs[:count], inputs[count:at], inputs[at], indices, inputs[at + 1 + self.is_sparse :]


_FORMS = {
    prefix + name: _Form(rule, count, list(signature(rule).parameters).index("grad"), "Sparse" in prefix)
    for name, (rule, count) in _RULES.items()
    for prefix in ("Apply", "ResourceApply", "SparseApply", "ResourceSparseApply")
    if find_op(prefix + name)
}


def _updated_shape(variables: Sequence[Shape], scalars: Sequence[Shape], grad: Shape, *indices: Shape) -> Shape:
    shape: Shape = None
    for dims in variables:
        shape = merge(shape, dims, "the shapes of the variable and its slots")
    for dims in scalars:
        with_rank(dims, 0, "each hyperparameter")
    if indices:
        rows = with_leading(with_rank(indices[0], 1, "the indices")[0], without_leading(grad))
        merge(with_rank_at_least(grad, 1, "the gradient"), rows, "the gradient's shape and one with a row per index")
        grad = with_leading(None, without_leading(grad))
    return merge(shape, grad, "the shapes of the variable and the gradient")


@shape_rule(*_FORMS)
def apply_shape(*inputs: Fact, op: str) -> Shape:
    variables, before, grad, indices, after = _FORMS[op].parts(inputs)
    scalars = [fact.dims for fact in (*before, *after)]
    return _updated_shape(list(map(content_shape, variables)), scalars, grad.dims, *([indices.dims] if indices else []))


@kernel(*_FORMS)
def apply(
    *inputs: Any, use_nesterov: bool = False, update_slots: bool = True, multiply_linear_by_lr: bool = False, op: str
) -> Ref:
    form = _FORMS[op]
    flags = {"use_nesterov": use_nesterov, "update_slots": update_slots, "multiply_linear_by_lr": multiply_linear_by_lr}
    rule = partial(form.rule, **{name: flags[name] for name in keywords_of(form.rule)})
    variables, before, grad, indices, after = form.parts(inputs)
    cells = list(map(cell_of, variables))
    shapes = [read_as(cell, grad.dtype).shape for cell in cells]
    scalars = [scalar.shape for scalar in (*before, *after)]
    _updated_shape(shapes, scalars, grad.shape, *([] if indices is None else [indices.shape]))
    if indices is None:
        for cell, value in zip(cells, rule(*map(Ref.read, cells), *before, grad, *after)):
            store(cell, value.astype(grad.dtype, copy=False))
        return cells[0]
    check_indices(indices, shapes[0][0])
    with ExitStack() as edits:
        tables = [edits.enter_context(editing(cell)) for cell in cells]
        for chosen in _rounds(indices):
            rows = indices[chosen]
            for table, value in zip(tables, rule(*(table[rows] for table in tables), *before, grad[chosen], *after)):
                table[rows] = value
    return cells[0]


def _rounds(indices: Array) -> Iterator[Array]:
    """Yield the positions of each index's first use, then of its second, and so on: a repeat sees earlier updates."""
    order = np.argsort(indices, kind="stable")
    repeat = np.arange(len(indices)) - np.searchsorted(indices[order], indices[order])
    yield from np.split(order[np.argsort(repeat, kind="stable")], np.bincount(repeat).cumsum()[:-1])
