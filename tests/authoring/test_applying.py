import inspect

import numpy as np
import pytest
from google.protobuf import text_format

import graphtool as gt
from graphtool import GraphError, apply_op, proto, raw_ops
from graphtool.opdefs.registry import extra_ops, op_names

KINDS = ["int", "float", "bool", "string", "type", "shape", "tensor", "func"]
OPS = """
op { name: "Simple" input_arg { name: "a" type: DT_INT32 } output_arg { name: "out" type: DT_FLOAT } }
op { name: "Reserved" input_arg { name: "in" type: DT_INT32 } attr { name: "lambda" type: "int" } }
op { name: "Binary" input_arg { name: "a" type_attr: "T" } input_arg { name: "b" type_attr: "T" }
     output_arg { name: "out" type_attr: "T" } attr { name: "T" type: "type" } }
op { name: "Restricted" input_arg { name: "a" type_attr: "T" }
     attr { name: "T" type: "type" default_value { type: DT_DOUBLE }
            allowed_values { list { type: [DT_FLOAT, DT_DOUBLE] } } } }
op { name: "TwoLists" input_arg { name: "a" type_attr: "T" number_attr: "N" }
     input_arg { name: "b" type_attr: "T" number_attr: "N" }
     attr { name: "T" type: "type" } attr { name: "N" type: "int" } }
op { name: "DefaultList" input_arg { name: "a" type_attr: "T" number_attr: "N" }
     attr { name: "T" type: "type" default_value { type: DT_INT64 } } attr { name: "N" type: "int" } }
op { name: "TypeLists" input_arg { name: "a" type_list_attr: "T" } input_arg { name: "b" type_list_attr: "T" }
     attr { name: "T" type: "list(type)" has_minimum: true minimum: 1 } }
op { name: "Limited" attr { name: "count" type: "int" has_minimum: true minimum: 5 default_value { i: 6 } }
     attr { name: "fruit" type: "string" default_value { s: "apple" }
            allowed_values { list { s: ["apple", "fig"] } } } }
op { name: "Outputs" output_arg { name: "many" type: DT_INT32 number_attr: "N" }
     output_arg { name: "one" type: DT_BOOL } output_arg { name: "mixed" type_list_attr: "L" }
     attr { name: "N" type: "int" } attr { name: "L" type: "list(type)" } }
op { name: "Pure" output_arg { name: "many" type: DT_INT32 number_attr: "N" } attr { name: "N" type: "int" } }
op { name: "Stateful" output_arg { name: "many" type: DT_INT32 number_attr: "N" } attr { name: "N" type: "int" }
     is_stateful: true }
op { name: "Old" deprecation { version: 8 } }
""" + "".join(
    f'op {{ name: "{prefix}{kind}" attr {{ name: "a" type: "{declared}" }} }}'
    for kind in KINDS
    for prefix, declared in (("One", kind), ("Many", f"list({kind})"))
)


@pytest.fixture(autouse=True)
def custom_ops():
    with extra_ops(text_format.Parse(OPS, proto.OpList())):
        yield


def test_a_node_has_its_inputs_and_every_attr(graph):
    product = raw_ops.MatMul(a=gt.placeholder(gt.float32, [None, 2], "x"), b=[[1], [2]], transpose_a=None)
    assert (product.name, product.dtype, product.shape) == ("MatMul:0", gt.float32, [None, 1])
    assert list(product.op.node_def.input) == ["x", "MatMul/b"]
    assert dict(product.op.attrs) == {"T": gt.float32} | dict.fromkeys(
        ["transpose_a", "transpose_b", "grad_a", "grad_b"], False
    )


def test_names_default_to_the_op_type_and_are_made_unique(graph):
    names = [apply_op("Simple", a=1, name=name).op.name for name in (None, None, "Simple_1", "mine", "mine")]
    assert names == ["Simple", "Simple_1", "Simple_1_1", "mine", "mine_1"]


def test_a_trailing_underscore_escapes_reserved_words(graph):
    assert raw_ops.Reserved(in_=1, lambda_=2).get_attr("lambda") == 2
    assert list(inspect.signature(raw_ops.Reserved).parameters) == ["in_", "lambda_", "name"]


def test_both_the_declared_and_tensorflows_python_names_are_taken():
    assert raw_ops.Sum(input=[1, 2], axis=0) == raw_ops.Sum(input=[1, 2], reduction_indices=0) == 3


@pytest.mark.parametrize(
    ("op", "keywords", "attrs"),
    [
        ("Binary", {"a": 1.5, "b": 2}, {"T": gt.float32}),
        ("Binary", {"a": np.int64(1), "b": [2]}, {"T": gt.int64}),
        ("Binary", {"a": "x", "b": b"y"}, {"T": gt.string}),
        ("Restricted", {"a": 1.0}, {"T": gt.float32}),
        ("Restricted", {"a": 1}, {"T": gt.float64}),
        ("TwoLists", {"a": (1.0, 2.0), "b": [3, 4]}, {"T": gt.float32, "N": 2}),
        ("DefaultList", {"a": []}, {"T": gt.int64, "N": 0}),
        ("TypeLists", {"a": ["s", 1.0], "b": ["t", 2]}, {"T": (gt.string, gt.float32)}),
        ("Limited", {"count": None, "fruit": "fig"}, {"count": 6, "fruit": "fig"}),
    ],
)
def test_attrs_are_inferred_and_defaulted(graph, op, keywords, attrs):
    apply_op(op, name="it", **keywords)
    assert dict(graph["it"].attrs) == attrs


def test_a_tensor_anywhere_in_a_list_fixes_its_dtype(graph):
    total = raw_ops.AddN(inputs=[1, gt.constant(2, gt.int64)])
    assert total.dtype is gt.int64 and total.op.inputs[0].name == "AddN/inputs_0:0"


@pytest.mark.parametrize(
    ("op", "keywords", "message"),
    [
        ("Simple", {}, "no argument for input 'a'"),
        ("Simple", {"a": None}, "cannot be None"),
        ("Simple", {"a": 1, "extra": 2}, "unexpected keyword argument 'extra'"),
        ("Simple", {"a": 1.5}, "input 'a' of op Simple must have type int32"),
        ("Simple", {"a": "text"}, "must have type int32"),
        ("Simple", {"a": object()}, "must have type int32"),
        ("Simple", {"a": [[1], [2, 3]]}, "differ in length"),
        ("Simple", {"a": 1, "name": "bad name"}, "not a legal name"),
        ("Reserved", {"in_": 1}, "no argument for attr 'lambda'"),
        ("Binary", {"a": 1, "b": 1.5}, "type int32 of input 'a'"),
        ("Binary", {"a": 1, "b": 2, "T": gt.int32}, "inferred from input 'a'"),
        ("Restricted", {"a": "text"}, "allowed values: 'float32'"),
        ("TwoLists", {"a": 1, "b": [1]}, "must be a list or tuple"),
        ("TwoLists", {"a": [1, 2], "b": [1]}, "must match length 2 of input 'a'"),
        ("TwoLists", {"a": [1, "s"], "b": [1, 2]}, "don't all match"),
        ("TwoLists", {"a": [], "b": []}, "empty list"),
        ("TypeLists", {"a": [1], "b": ["s"]}, "type int32 of input 'a'"),
        ("TypeLists", {"a": [1], "b": [1, 2]}, "must match length 1"),
        ("TypeLists", {"a": [], "b": []}, "at least minimum 1"),
        ("Limited", {"count": 4}, "at least minimum 5"),
        ("Limited", {"fruit": "kiwi"}, "allowed values"),
        ("Oneint", {"a": "3"}, "kind int"),
        ("Oneint", {"a": [3]}, "kind int"),
        ("Oneint", {"a": 2**70}, "kind int"),
        ("Onebool", {"a": 1}, "kind bool"),
        ("Manybool", {"a": [0]}, r"kind list\(bool\)"),
        ("Onefloat", {"a": "x"}, "kind float"),
        ("Onetype", {"a": "flaot32"}, "float32"),
        ("Oneshape", {"a": [-2]}, "negative"),
        ("Oneshape", {"a": "ab"}, "not a shape"),
        ("Onetensor", {"a": "nonsense"}, "attr 'a'"),
        ("Onefunc", {"a": 3}, "kind func"),
        ("Manyint", {"a": 3}, r"kind list\(int\)"),
        ("Assign", {"ref": 1.0, "value": 2.0}, "must be a ref"),
        ("MatMul", {"a": [[1.0, 2.0]], "b": [[1.0, 2.0]]}, r"'MatMul'.*\[1,2\], \[1,2\]"),
        ("Old", {}, "removed in version 8"),
        ("Matmul", {}, "MatMul"),
    ],
)
def test_a_mistake_is_refused_and_adds_nothing(graph, op, keywords, message):
    with pytest.raises(GraphError, match=message):
        apply_op(op, **keywords)
    assert len(graph) == 0


def test_refusals_are_also_what_tensorflow_raises(graph):
    with pytest.raises(TypeError, match="has type float32 that does not match type int32"):
        raw_ops.Simple(a=gt.constant(1.0))
    with pytest.raises(TypeError, match=r"only keyword(.|\n)*Simple\(a=\.\.\."):
        raw_ops.Simple(1)
    with pytest.raises(NotImplementedError, match="version 8"):
        raw_ops.Old()
    with pytest.raises(AttributeError, match="MatMul"):
        raw_ops.Matmul  # noqa: B018


@pytest.mark.parametrize(("producer", "is_refused"), [(7, False), (8, True)])
def test_deprecation_follows_the_graphs_producer(graph, producer, is_refused):
    graph.versions.producer = producer
    with pytest.raises(GraphError) if is_refused else graph.as_default():
        raw_ops.Old()
    assert ("Old" in graph) is not is_refused


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        ("int", np.int64(3), 3),
        ("float", 2, 2.0),
        ("bool", True, True),
        ("string", "é", "é".encode()),
        ("type", np.float64, gt.float64),
        ("shape", gt.TensorShape([None, 2]), [None, 2]),
        ("shape", None, gt.TensorShape(None)),
        ("shape", proto.TensorShapeProto(dim=[{"size": 6}]), [6]),
        ("tensor", "dtype: DT_BOOL bool_val: true", proto.TensorProto(dtype="DT_BOOL", bool_val=[True])),
        ("func", "f", ("f", {})),
    ],
)
def test_every_attr_kind(graph, kind, value, expected):
    assert apply_op(f"One{kind}", a=value).get_attr("a") == expected
    assert apply_op(f"Many{kind}", a=[value, value]).get_attr("a") == [expected] * 2
    assert apply_op(f"Many{kind}", a=[]).get_attr("a") == []


def test_a_function_as_an_attr_joins_the_library(session):
    negate = gt.function(lambda x: -x).get_concrete_function(gt.TensorSpec([]))
    (result,) = raw_ops.PartitionedCall(args=[2.0], Tout=[gt.float32], f=negate)
    assert result.eval() == -2 and apply_op(negate.name, x=3.0).eval() == -3


def test_a_ref_input_colocates_and_others_ignore_refness(graph):
    with gt.device("/job:ps"):
        ref = raw_ops.VariableV2(shape=[], dtype=gt.float32, name="v")
    with gt.device("/job:worker"):
        assigned = raw_ops.Assign(ref=ref, value=1)
    assert assigned.dtype.is_ref and assigned.op.colocation_groups() == [b"loc:@v"] and assigned.device == "/job:ps"
    assert dict(raw_ops.Binary(a=ref, b=1).op.attrs) == {"T": gt.float32}


def test_the_result_has_one_item_per_output_arg(graph):
    many, one, mixed = result = raw_ops.Outputs(N=2, L=[gt.string])
    assert [x.value_index for x in (*many, one, *mixed)] == [0, 1, 2, 3] and result.one is one
    assert len(raw_ops.Pure(N=1)) == 1 and raw_ops.Pure(N=0) == []
    assert raw_ops.Stateful(N=0).type == "Stateful" and raw_ops.NoOp().type == "NoOp"


def test_every_registered_op_has_a_function():
    assert dir(raw_ops) == op_names()
    assert all("name" in inspect.signature(getattr(raw_ops, op)).parameters for op in op_names())


def draws(seed):
    with gt.Session(gt.Graph()) as session:
        session.graph.seed = seed
        return [raw_ops.RandomUniform(shape=[3], dtype=gt.float32).eval().tolist() for _ in range(2)]


@pytest.mark.parametrize("seed", [0, 7])
def test_a_graphs_seed_gives_each_random_op_a_repeatable_stream(seed):
    first, second = draws(seed)
    assert [first, second] == draws(seed) != draws(seed + 1) and first != second
    assert draws(None) != draws(None)


def test_callbacks_see_each_op_and_may_replace_its_outputs(evaluate):
    seen = []

    def doubling(op_type, inputs, attrs, outputs, op_name=None, graph=None):
        if op_type == "Neg":
            seen.append((len(inputs), attrs, op_name, graph is None))
            return [outputs[0] * 2]
        return None

    def build():
        gt.add_op_callback(doubling)
        try:
            observed = raw_ops.Neg(x=1.0, name="first")
        finally:
            gt.remove_op_callback(doubling)
        assert seen == [(1, ("T", gt.float32), "first", gt.executing_eagerly())]
        return observed, raw_ops.Neg(x=1.0)

    assert evaluate(build) == (-2, -1)


def test_a_tensor_of_another_graph_is_refused(graph):
    with gt.Graph().as_default():
        foreign = gt.constant(1, name="foreign")
    with pytest.raises(GraphError, match=r"'foreign:0'.*another graph"):
        raw_ops.Neg(x=foreign)


def test_outside_any_graph_an_op_joins_the_graph_of_its_inputs():
    gt.reset_default_graph()
    x = gt.placeholder(gt.int32)
    y = raw_ops.AddN(inputs=[x, gt.constant(2)])
    assert y.graph is gt.get_default_graph() and gt.Session().run(y, {x: 3}) == 5
    gt.reset_default_graph()
