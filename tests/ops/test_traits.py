"""Each trait means what it says, and no other module keeps a list of its own."""

import ast
from pathlib import Path

import numpy as np
import pytest

from graphtool.opdefs.registry import bundled_ops, find_op
from graphtool.ops import traits
from graphtool.ops.registry import find_kernel, find_record
from graphtool.tensors import dtypes
from tests.ops.node_harness import noise, run_op

ROOT = Path(__file__).parents[2]
OPS = bundled_ops("current") | bundled_ops("retired")
OWNERS = (
    "graphtool/ops/",  # The traits, and which ops each kernel computes.
    "graphtool/export/rules/",  # Which ops each rule translates.
    "graphtool/export/fusions/",  # Which ops each fusion spans.
    "graphtool/export/building/",  # ONNX's operators, many of which have the same names.
    "graphtool/export/nans.py",  # Likewise.
)
# By file, and by the name that the statement defines.
NOT_TRAITS = {
    "graphtool/export/hoisting.py": ("which ops inference proves cannot fail", "_CHECKED_BY_INFERENCE"),
    "graphtool/inference/folding.py": ("which kernels shape inference may call", "_SIZED_BY_VALUES", "_OTHERS"),
    "graphtool/inspection/costs/counter.py": ("the formulas for a stored weight", "_PREPARING_WEIGHTS"),
    "graphtool/model/endpoints/losses.py": ("the formulas for a loss", "_JOINING", "_PREPARING", "_SCORING"),
    "graphtool/rewrite/freezing/moving_statistics.py": ("the formulas for a variance", "_IN_MOMENTS"),
    "graphtool/rewrite/freezing/updates.py": ("the ends of names, from which it makes others", "_SCATTERS"),
    "graphtool/rewrite/passes/precision.py": ("the starts of names", "_CONTAINERS"),
    "graphtool/rewrite/replacement_ops.py": ("the ops whose replacement only loses a prefix", "_UNBATCHED"),
    "graphtool/runtime/fast/eligible.py": ("what the fast paths cover", "VIEWS", "_OTHERS", "_AFTER_THE_FIRST"),
    "graphtool/view/boxes.py": ("what a folded box names last", "_DULL_OPS"),
}


def names_in(expression):
    if isinstance(expression, ast.Set | ast.Tuple | ast.List):
        words = [each.value for each in expression.elts if isinstance(each, ast.Constant)]
    elif isinstance(expression, ast.Constant) and isinstance(expression.value, str):
        words = expression.value.split()
    else:
        return set()
    names = OPS.keys() & words
    return names if 2 * len(names) > len(words) else set()


def own_lists(source):
    """Yield what each statement defines that lists three ops, or spells out a trait.

    The ops that a decorator registers, and the keys of a table, say what some code handles, so they do not count.
    """
    known = [trait.ops for trait in traits.TRAITS]
    for statement in ast.parse(source).body:
        parts = list(ast.walk(statement))
        keys = [
            part.args[0] for part in parts if isinstance(part, ast.Call) and ast.unparse(part.func) == "dict.fromkeys"
        ]
        handled = {part for each in (*keys, *getattr(statement, "decorator_list", ())) for part in ast.walk(each)}
        if any(len(names := names_in(part)) > 2 or names in known for part in parts if part not in handled):
            yield getattr(statement, "name", None) or ast.unparse(statement).split()[0].rstrip(":")


def test_no_module_keeps_its_own_list_of_ops():
    paths = [path.relative_to(ROOT).as_posix() for top in ("graphtool", "cli") for path in (ROOT / top).rglob("*.py")]
    found = {
        (path, name)
        for path in paths
        if not path.startswith(OWNERS)
        for name in own_lists((ROOT / path).read_text(encoding="utf-8"))
    }
    excepted = {(path, name) for path, (_reason, *names) in NOT_TRAITS.items() for name in names}
    assert found == excepted, "use or add a trait in graphtool/ops/traits.py"


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("A = frozenset({'Exp', 'Log', 'Neg'})", ["A"]),
        ("A = 'Exp Log Neg'.split()", ["A"]),
        ("def f(op): return op in ('Add', 'AddV2')", ["f"]),
        ("A = UNARY | {'Pad', 'AddN'}", []),
        ("A = dict.fromkeys(('Exp', 'Log', 'Neg'), f)", []),
    ],
)
def test_a_list_of_ops_is_noticed(source, found):
    assert list(own_lists(source)) == found


def test_every_name_with_a_trait_is_an_op():
    sets = [value for value in vars(traits).values() if isinstance(value, frozenset)]
    assert {op for ops in sets for op in ops} - OPS.keys() == set()
    assert len({trait.name for trait in traits.TRAITS}) == len(traits.TRAITS)


def test_a_record_lists_its_traits():
    assert [trait.name for trait in find_record("Snapshot").traits] == ["copy", "identity"]


def operands(op, *shapes):
    """Return seeded inputs of a type that the op takes, and the attrs for them."""
    allowed = [attr.allowed_values.list.type for attr in OPS[op].attr if attr.name == "T"]
    numbers = {"float32": 1, "int32": 3, "complex64": 8}
    name = next(name for name in numbers if numbers[name] in (allowed[0] or [1])) if allowed else "bool"
    attrs = {"SrcT": "float32", "DstT": "int32"} if op == "Cast" else {"T": name} if allowed else {}
    values = [np.abs(3 * noise(*shape)) + 1 for shape in shapes]
    return [
        value > 3 if name == "bool" and op != "Cast" else value.astype(attrs.get("T", "f4")) for value in values
    ], attrs


@pytest.mark.parametrize("op", sorted(traits.ELEMENTWISE))
def test_an_elementwise_op_gives_each_element_alone(op):
    inputs, attrs = operands(op, *([(2, 1), (3,)] if op in traits.BINARY else [(2, 3)]))
    whole, spread = run_op(op, *inputs, **attrs), np.broadcast_arrays(*inputs)
    assert whole.shape == (2, 3)
    for place in np.ndindex(2, 3):
        np.testing.assert_allclose(run_op(op, *(each[place] for each in spread), **attrs), whole[place], rtol=1e-5)
    if op in traits.COMMUTATIVE:
        np.testing.assert_array_equal(run_op(op, *reversed(inputs), **attrs), whole)


def test_the_identities_are_the_ops_whose_kernel_returns_its_input():
    assert {op for op in OPS if find_kernel(op) is find_kernel("Identity")} == traits.IDENTITIES


def test_the_updates_are_all_the_ops_that_are_named_so_and_take_a_variable():
    verbs = ("Assign", "Apply", "SparseApply", "Scatter", "StridedSliceAssign", "DestroyResourceOp")
    named = [find_op(op) for op in OPS if op.removeprefix("Resource").startswith(verbs)]
    taking = {spec.name for spec in named if any(arg.is_ref or arg.dtype is dtypes.resource for arg in spec.inputs)}
    assert taking == traits.UPDATES
