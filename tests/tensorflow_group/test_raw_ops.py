"""For seeded calls of every op, sound and faulty, `raw_ops` builds TensorFlow's NodeDefs, or both refuse."""

import inspect
import random
from typing import NamedTuple

import pytest

import graphtool
from graphtool import proto
from graphtool.authoring.arguments import PYTHON_NAMES
from graphtool.opdefs.registry import find_op, op_names
from graphtool.opdefs.values import decode_value

pytestmark = pytest.mark.tensorflow
tf = pytest.importorskip("tensorflow")

CALLS_PER_OP = 3
COMMON_TYPES = ["float32", "int32", "int64", "string", "bool"]
LITERALS = {"float32": 1.5, "float64": 2, "int32": 1, "int64": 1, "string": "text"}


class Input(NamedTuple):
    dtype: str
    is_ref: bool = False


class Type(NamedTuple):
    name: str


def attr_value(attr, rng):
    allowed = decode_value(attr.allowed_values)
    kind = attr.type.removeprefix("list(").removesuffix(")")
    if kind == "type":
        choices = [Type(str(name)) for name in allowed or COMMON_TYPES]
    else:
        least = attr.minimum if attr.type == "int" else 0
        plain = {"int": [max(least, 1), least + 2], "float": [0.5, 1], "bool": [True, False], "shape": [[2, None], []]}
        choices = allowed or plain.get(kind, ["text"])
    if attr.type == kind:
        return rng.choice(choices)
    windows = 4 if attr.name in ("strides", "ksize", "ksizes", "rates") else 2
    return [rng.choice(choices) for _ in range(max(attr.minimum, windows))]


def sound_call(spec, rng):
    attrs = {attr.name: attr_value(attr, rng) for attr in spec.definition.attr}
    keywords, inferred = {}, set()
    for arg in spec.inputs:
        inferred |= {arg.type_attr, arg.number_attr, arg.type_list_attr}
        if arg.type_list_attr:
            keywords[arg.name] = [Input(kind.name, arg.is_ref) for kind in attrs[arg.type_list_attr]]
        else:
            item = Input(arg.dtype.name if arg.dtype else attrs[arg.type_attr].name, arg.is_ref)
            keywords[arg.name] = [item] * attrs[arg.number_attr] if arg.number_attr else item
    for name, value in attrs.items():
        if name not in inferred and (name not in spec.defaults or rng.random() < 0.4):
            keywords[name] = value
    return keywords


def varied(keywords, rng):
    """Change one thing, which may or may not be a mistake."""
    key = rng.choice(list(keywords))
    value = keywords[key]
    if isinstance(value, Input):
        others = [Input(rng.choice(COMMON_TYPES)), Input(value.dtype, True), LITERALS.get(value.dtype, 1), 1, "text"]
    elif isinstance(value, list):
        others = [value[:-1], value + value[:1], 3]
    else:
        others = [Type(rng.choice(COMMON_TYPES))] if isinstance(value, Type) else ["nonsense", [1, 2]]
    without = {name: item for name, item in keywords.items() if name != key}
    return rng.choice([without, keywords | {"bogus": 1}, *(keywords | {key: other} for other in others * 2)])


def built(library, op, keywords):
    """Return the node, with its sources in place of their names, or else the exception."""

    def made(value):
        if isinstance(value, Input):
            source = library.raw_ops.VariableV2 if value.is_ref else library.raw_ops.Placeholder
            return source(dtype=library.as_dtype(value.dtype), shape=None)
        if isinstance(value, Type):
            return library.as_dtype(value.name)
        return list(map(made, value)) if isinstance(value, list) else value

    refusal = graphtool.GraphError if library is graphtool else Exception
    parameters = inspect.signature(getattr(tf.raw_ops, op)).parameters
    names = PYTHON_NAMES.get(op, {}) | {name.removesuffix("_"): name for name in parameters}
    with library.Graph().as_default() as graph:
        arguments = {names.get(key, key): made(value) for key, value in keywords.items()}
        try:
            getattr(library.raw_ops, op)(**arguments)
        except refusal as error:
            return error
    nodes = proto.GraphDef.FromString(graph.as_graph_def().SerializeToString()).node
    # TensorFlow leaves behind a constant that it tried in another dtype, and so names the next one with "_1".
    sources = {node.name: dict(node.attr) if node.op == "Const" else node.name for node in nodes}
    node = nodes[-1]
    return node.name, node.op, [sources[name] for name in node.input], node.device, dict(node.attr)


def is_shape_fault(error):
    """On senseless strides and ranks, one library may object now and the other only when the op runs."""
    return "{{node " in str(error) or getattr(error, "code", "") == "shape-mismatch"


def test_every_op_is_built_alike():
    outcomes, differences = {"built": 0, "refused": 0, "shape": 0}, []
    for op in op_names():
        spec, rng = find_op(op), random.Random(op)
        if not hasattr(tf.raw_ops, op) or any("func" in kind or "tensor" in kind for kind in spec.attr_kinds.values()):
            continue
        for index in range(CALLS_PER_OP):
            keywords = sound_call(spec, rng)
            keywords = varied(keywords, rng) if index and keywords else keywords
            ours, theirs = built(graphtool, op, keywords), built(tf, op, keywords)
            if isinstance(ours, Exception) and isinstance(theirs, Exception):
                outcomes["refused"] += 1
            elif ours == theirs:
                outcomes["built"] += 1
            elif any(isinstance(result, Exception) and is_shape_fault(result) for result in (ours, theirs)):
                outcomes["shape"] += 1
            else:
                differences.append(f"{op}({keywords}): {str(ours)[-300:]!r} but {str(theirs)[-300:]!r}")
    assert not differences, "\n".join(differences)
    assert min(outcomes["built"], outcomes["refused"]) > 1500 and outcomes["shape"] < 160, outcomes


def test_the_keywords_are_tensorflows():
    for op in filter(lambda name: hasattr(tf.raw_ops, name), op_names()):
        ours, theirs = (set(inspect.signature(getattr(ops, op)).parameters) for ops in (graphtool.raw_ops, tf.raw_ops))
        assert {name.removesuffix("_") for name in ours} == {name.removesuffix("_") for name in theirs}, op


@pytest.mark.parametrize(
    "expression",
    "x+1 2*x x-x x/2 i/2 i//2 i%2 x**2 -x abs(x) x<1 1<=x x@x b&b b|b ~b x[0] x[1:,::2] x[...,None]".split(),  # noqa: SIM905
)
def test_an_operator_ends_in_tensorflows_op(expression):
    def last_node(library):
        with library.Graph().as_default() as graph:
            types = {"x": library.float32, "i": library.int32, "b": library.bool}
            inputs = {
                name: library.raw_ops.Placeholder(dtype=dtype, shape=[2, 2], name=name) for name, dtype in types.items()
            }
            result = eval(expression, inputs)
        node = proto.GraphDef.FromString(graph.as_graph_def().SerializeToString()).node[-1]
        return node.op, dict(node.attr), result.shape.as_list()

    assert last_node(graphtool) == last_node(tf)
