"""If and Case. Their functions become subgraphs, which read their arguments from the scope around them."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules._carrying import as_handle, common_form, fact_of, from_parts, parts_of
from graphtool.export.translation import Translator
from graphtool.opdefs.values import FunctionRef
from graphtool.ops.registry import onnx_rule
from graphtool.ops.traits import V1_CONTROL_FLOW
from graphtool.rewrite.raising.arrays import CREATORS
from graphtool.rewrite.raising.lists import READS, WRITES
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape

Branch = Callable[[], Sequence[Tensor]]


@onnx_rule("ToBool")
def to_bool(b: Translator, x: Tensor) -> Tensor:
    """A scalar is true unless it is zero or the empty string; any other tensor, unless it is empty."""
    if x.rank:
        return b.op("Size", x).with_dims(()) > 0
    truth = x if x.dtype is dtypes.bool_ else ~x.equals(b.constant(b"" if x.dtype is dtypes.string else 0, x.dtype))
    if x.rank == 0:
        return truth
    count = b.reduce("ReduceSum", b.op("Reshape", truth.cast(dtypes.int64), [-1]), [0])
    return (b.op("Where", b.op("Size", b.shape(x)) > 0, b.op("Size", x), count) > 0).with_dims(())


@onnx_rule("If", "StatelessIf")
def if_(
    b: Translator, condition: Tensor, inputs: list[Tensor], *, then_branch: FunctionRef, else_branch: FunctionRef
) -> list[Tensor | None]:
    branches = (partial(b.call, function, inputs) for function in (then_branch, else_branch))
    return known_or_none(either(b, to_bool(b, condition), *branches))


@onnx_rule("Case", "StatelessCase")
def case(b: Translator, index: Tensor, inputs: list[Tensor], *, branches: Sequence[FunctionRef]) -> list[Tensor | None]:
    """The Ifs form a search tree, since protobuf limits how deep they nest."""
    index = (index if index.dims == () else b.op("Reshape", index, [])).cast(dtypes.int64)
    taken = b.op("Where", index < 0, len(branches), index)  # Out of range is the last branch.

    def among(first: int, end: int) -> Sequence[Tensor]:
        if end - first == 1:
            return b.call(branches[first], inputs)
        middle = (first + end) // 2
        return either(b, taken < middle, partial(among, first, middle), partial(among, middle, end))

    return known_or_none(among(0, len(branches)))


@onnx_rule("FakeParam")
def fake_parameter(b: Translator, *, dtype: DType, shape: Shape) -> Tensor:
    """It stands in for what only the other branch computes, and nothing reads it."""
    if dtype.kind in ("resource", "variant"):
        return b.handle(None)
    zero = b.constant(np.array(b"", object) if dtype is dtypes.string else 0, dtype)
    return b.op("Expand", zero, [size or 0 for size in shape]).with_dims(shape) if shape else zero


@onnx_rule(*sorted(V1_CONTROL_FLOW), *sorted(CREATORS), *READS, *WRITES)
def unraised(b: Translator, *inputs: object) -> None:
    """These export once they are raised, which is done before any rule is called."""
    why = "`optimize(passes=['raise-control-flow'])` says why"
    raise Refusal(f"it is part of v1 control flow that stays as it is; {why}")


def known_or_none(results: Sequence[Tensor]) -> list[Tensor | None]:
    """A handle that holds nothing is an output that ONNX lacks."""
    return [None if x.content is None and x.dtype.kind in ("resource", "variant") else x for x in results]


def either(b: Translator, condition: Tensor, first: Branch, second: Branch) -> Sequence[Tensor]:
    if condition.value is not None:
        return first() if condition.value else second()
    with b.within() as then_scope:
        thens = first()
    with b.within() as else_scope:
        elses = second()
    pairs = list(zip(thens, elses, strict=True))
    forms = [None if _is_same(*pair) else common_form(pair) for pair in pairs]
    parts: list[Tensor] = []
    for scope, values in ((then_scope, thens), (else_scope, elses)):
        with b.within(scope):
            parts = [part for value, form in zip(values, forms) if form for part in parts_of(value, form)]
            for part in parts:
                b.add_output(b.unique_name(f"{scope.name}/result"), part)
    attributes = {"then_branch": then_scope, "else_branch": else_scope}
    made = b.emit("If", [b.value_of(condition)], len(parts), attributes) if parts else []
    outputs = iter(map(b.wrapped, made, map(fact_of, parts)))
    return [
        from_parts(b, one, form, outputs) if form else one if _is_same(one, other) else as_handle(b, None)
        for (one, other), form in zip(pairs, forms)
    ]


def _is_same(one: Tensor, other: Tensor) -> bool:
    """Whether both branches hand on one value from outside."""
    return one.source is other.source and one.permutation == other.permutation and one.dims == other.dims
