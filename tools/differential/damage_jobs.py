"""Graphs with one random fault: both libraries must accept or refuse the same ones."""

from collections.abc import Callable

import tensorflow as tf

import graphtool
from graphtool.validate.validator import validate
from tools.differential.bench import REFUSED, Bench
from tools.differential.choices import Choices, Unsuitable
from tools.differential.graphs import SETUP
from tools.differential.known import FOUND_EARLIER
from tools.differential.sides import Difference, Refusal, both_accept, ours, tf_graph, tf_results, theirs, v1

Damage = Callable[[Choices, v1.GraphDef, v1.NodeDef], None]
DAMAGES: list[Damage] = []
_OPS = ("AddV2", "Identity", "MatMul", "Neg", "NoOp", "Reshape", "Sum", "Tile", "Merge", "Inv", "Frobnicate", "")
_DTYPES = (tf.float32, tf.int32, tf.int64, tf.bool, tf.string, tf.resource, tf.variant, tf.qint8)


def damage(function: Damage) -> Damage:
    DAMAGES.append(function)
    return function


def _slot(choices: Choices, node: v1.NodeDef) -> int:
    if not node.input:
        raise Unsuitable
    return choices.randrange(len(node.input))


@damage
def delete_node(_choices, graph_def, node):
    graph_def.node.remove(node)


@damage
def rename(choices, graph_def, node):
    old = node.name
    node.name = choices.among("", "_a", "a b", "a:0", "a/", "a//b", ".a", "-a", "a>b", "é", "^a", "/a", "9", "SETUP")
    node.name = choices.among(node.name, node.name, choices.one(graph_def.node).name)
    for reader in graph_def.node:
        reader.input[:] = [node.name if text == old else text for text in reader.input]


@damage
def change_op(choices, _graph_def, node):
    node.op = choices.choice(_OPS)


@damage
def drop_input(choices, _graph_def, node):
    del node.input[_slot(choices, node)]


@damage
def add_input(choices, graph_def, node):
    node.input.insert(
        choices.randint(0, len(node.input)), choices.among("", "^", "^") + choices.one(graph_def.node).name
    )


@damage
def rewire(choices, graph_def, node):
    slot = _slot(choices, node)
    node.input[slot] = "^" * node.input[slot].startswith("^") + choices.one(graph_def.node).name


@damage
def swap_inputs(choices, _graph_def, node):
    first, second = _slot(choices, node), _slot(choices, node)
    node.input[first], node.input[second] = node.input[second], node.input[first]


@damage
def respell_input(choices, _graph_def, node):
    slot = _slot(choices, node)
    node.input[slot] = node.input[slot].partition(":")[0] + choices.among(
        ":0", ":1", ":7", ":-1", ":00", ":", ":x", " "
    )


@damage
def drop_attr(choices, _graph_def, node):
    del node.attr[choices.one(node.attr)]


@damage
def add_attr(choices, _graph_def, node):
    node.attr[choices.among("novel", "_private")].i = 1


@damage
def change_attr(choices, _graph_def, node):
    value = node.attr[choices.one(node.attr)]
    kind = value.WhichOneof("value")
    if kind == "type":
        value.type = choices.choice(_DTYPES).as_datatype_enum + choices.among(0, 0, 0, 100)
    elif kind == "i":
        value.i = choices.among(-5, -1, 0, 1, 2, 3, 7, value.i + 1)
    elif kind == "b":
        value.b = not value.b
    elif kind == "s":
        value.s = choices.among(b"", b"other", b"NCHW", b"VALID", b"EXPLICIT")
    elif kind == "func":
        value.func.name += "_absent"
    elif kind == "list" and value.list.i:
        value.list.i[:] = [choices.among(size, size, 2, 0, -1) for size in value.list.i[choices.among(0, 0, 1) :]]
    elif kind == "list":
        value.list.Clear()
    else:
        raise Unsuitable


@damage
def change_attr_kind(choices, _graph_def, node):
    empty, listed = v1.AttrValue(), v1.AttrValue(list={"i": [1]})
    node.attr[choices.one(node.attr)].CopyFrom(choices.among(v1.AttrValue(i=1), v1.AttrValue(s=b"x"), empty, listed))


@damage
def change_constant(choices, graph_def, _node):
    node = choices.one(n for n in graph_def.node if n.op == "Const" and n.attr["dtype"].type == tf.int32)
    dims = tf.make_ndarray(node.attr["value"].tensor).shape
    array = choices.array(choices.among(dims, dims, dims, (), (1,), (2,), (0,), (1, 2)), "int32", -3, 4)
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(array))
    node.attr.pop("_output_shapes", None)


@damage
def change_source_shape(choices, graph_def, _node):
    node = choices.one(n for n in graph_def.node if "shape" in n.attr)
    dims = [choices.among(None, 0, 1, 2, 3, 5) for _ in range(choices.randint(0, 4))]
    node.attr["shape"].shape.CopyFrom(tf.TensorShape(dims).as_proto())
    node.attr.pop("_output_shapes", None)


@damage
def record_shapes(choices, _graph_def, node):
    shapes = [choices.among(None, [], [None], [2], [None, None], [2, 3]) for _ in range(choices.among(0, 1, 1, 1, 2))]
    node.attr["_output_shapes"].CopyFrom(v1.AttrValue(list={"shape": [tf.TensorShape(s).as_proto() for s in shapes]}))


@damage
def colocate(choices, graph_def, node):
    entry = choices.among("loc:@absent", "loc:@", "other", f"loc:@{choices.one(graph_def.node).name}")
    node.attr["_class"].list.s.append(entry.encode())


@damage
def misplace(choices, _graph_def, node):
    node.device = choices.among("cpu", "/cpu", "/device:TPU:9", "/job:", "CPU:0", "/task:x", "/job:a/job:b")


@damage
def change_versions(choices, graph_def, _node):
    versions = graph_def.versions
    versions.producer, versions.min_consumer = choices.among(0, 8, 21, 27, 5000, -1), choices.among(0, 12, 12, 9000)


@damage
def shuffle_nodes(choices, graph_def, _node):
    salt = choices.random()
    graph_def.node.sort(key=lambda node: Choices(f"{salt}/{node.name}").random())


@damage
def drop_function(choices, graph_def, _node):
    functions = graph_def.library.function
    functions.remove(choices.choice(functions) if functions else choices.one([]))


@damage
def harm_a_function(choices, graph_def, _node):
    nodes = [node for function in graph_def.library.function for node in function.node_def]
    choices.among(change_op, drop_attr, drop_input, change_attr)(choices, graph_def, choices.one(nodes))


for _common in (harm_a_function, change_constant, change_source_shape, change_attr, rewire):
    DAMAGES += [_common, _common]


def damage_job(bench: Bench, choices: Choices) -> str:
    """Also: `validate` finds an error in whatever TensorFlow cannot import, and none in what it runs."""
    output = choices.one(bench.tensors).name
    graph_def = bench.part([output])
    harm, node = choices.choice(DAMAGES), choices.one(graph_def.node)
    op = node.op
    harm(choices, graph_def, node)
    (bench.folder / "damaged.pb").write_bytes(graph_def.SerializeToString())  # For whoever looks into a difference.
    graph = graphtool.Graph.from_graph_def(graph_def)
    imported = theirs(tf_graph, graph_def)
    accepted = ours(graphtool.import_graph_def, graph, graph=graphtool.Graph())
    errors = [finding for finding in validate(graph) if finding.severity == "error"]
    try:
        is_shape_fault = isinstance(accepted, Refusal) and accepted.message.startswith("[shape-mismatch]")
        if is_shape_fault and not isinstance(imported, Refusal) and _fails(bench, imported, errors[0].location.node):
            return FOUND_EARLIER
        is_accepted = both_accept("import", imported, accepted)
        if not is_accepted and not errors:
            raise Difference("validate finds no error", imported.message)
        if is_accepted and errors and _runs(bench, imported, output, errors[0].location.node):
            raise Difference("validate finds an error", f"[{errors[0].code}] {errors[0]}")
    except Difference as difference:
        raise Difference(f"{harm.__name__}, {difference.kind}", f"{difference.detail} (near {op})") from None
    return "both accept" if is_accepted else REFUSED


def _fails(bench: Bench, imported: tf.Graph, name: str) -> bool:
    names = {op.name for op in imported.get_operations()}
    feeds = {tensor: value for tensor, value in bench.feeds.items() if tensor.partition(":")[0] in names}
    return isinstance(tf_results(imported, [name], feeds, [SETUP]), Refusal)


def _runs(bench: Bench, imported: tf.Graph, output: str, blamed: str | None) -> bool:
    """Whether TensorFlow computes the output, the blamed node being among what it needs."""
    if _fails(bench, imported, output):
        return False
    needed = v1.graph_util.extract_sub_graph(imported.as_graph_def(), [SETUP, output.partition(":")[0]])
    return any(node.name == blamed for node in needed.node)
