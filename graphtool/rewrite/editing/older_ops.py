"""Replacing the ops that a consumer lacks with older ones that give exactly the same."""

from collections.abc import Callable, Sequence

from graphtool import proto
from graphtool.graph.function import ARGUMENT
from graphtool.graph.node import Node, Output
from graphtool.graph.routing import input_behind
from graphtool.inference.hints import recorded_shapes
from graphtool.model.inlining import inline_calls
from graphtool.model.names import label
from graphtool.opdefs.attrs import NO_ATTRS
from graphtool.ops.traits import BINARY, CALLS, IDENTITIES, UNARY
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.driver import apply_rules
from graphtool.rewrite.rules import Become, Rule, as_op
from graphtool.rewrite.walk import Walk
from graphtool.splice.default_attrs import require_consumer_loads, strip_for_consumer
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import Shape, element_count
from graphtool.wellformed.consumer import Consumer, is_inert

Has = Callable[..., bool]  # Whether the consumer has all of these ops.

# These take the same inputs, and a subset of the attrs.
_SAME_SHAPE = UNARY | IDENTITIES
_SAME = {
    "AddV2": "Add",
    "CheckNumericsV2": "CheckNumerics",
    "DeepCopy": "Identity",
    "GuaranteeConst": "Identity",
    "QuantizeAndDequantizeV4": "QuantizeAndDequantizeV2",
    "Snapshot": "Identity",
    "StatelessCase": "Case",
    "StatelessIf": "If",
    "StatelessWhile": "While",
}
_STEPS = 64  # How far back to look for the tensor that a shape comes from.


def fit_consumer(draft: Draft, consumer_ops: proto.OpList) -> None:
    """Make the graph one that the consumer loads. Raises GraphError with all that it would still refuse."""
    consumer = Consumer(consumer_ops)

    def has(*ops: str) -> bool:
        return all(consumer.spec(op) is not None for op in ops)

    if lacking := {op for op in CALLS if not has(op)} if draft.graph.library else None:
        calls = inline_calls(draft.graph, lambda call: call.op not in lacking)
        draft.note("inlined calls", *map(label, calls))
    ops = [op for op in (*_SAME, *_OLDER) if not has(op)]
    apply_rules(draft, [Rule(f"replaced {op} with older ops", [op], lambda n, w: _older(n, w, has)) for op in ops])
    before = {node: node.attrs for body in draft.bodies() for node in body}
    for node in before:
        if inert := [name for name in consumer.unknown_attrs(node) if is_inert(node, name)]:
            node.graph.update_node(node, attrs=node.attrs.without(*inert))
    strip_for_consumer(draft.graph, consumer_ops)
    draft.note("adapted default attrs", *(label(node) for node, attrs in before.items() if node.attrs is not attrs))
    require_consumer_loads(draft.graph, consumer_ops)


def _older(node: Node, walk: Walk, has: Has) -> Become | None:
    """Propose an older op in place of a node.

    An op that the consumer lacks too is of use only as a step to a still older one.
    """
    older = as_op(node, _SAME[node.op]) if node.op in _SAME else _OLDER[node.op](node, walk, has)
    return older if older is not None and (has(older.op) or older.op in _OLDER) else None


def _batch_norm(node: Node, walk: Walk, _has: Has) -> Become | None:
    attrs = node.signature.attrs
    if node.op == "FusedBatchNormV2":
        return as_op(node, "FusedBatchNorm") if attrs["T"] is dtypes.float32 else None
    fits = attrs["data_format"] in ("NHWC", "NCHW") and not walk.is_used(Output(node, 5))
    return as_op(node, "FusedBatchNormV2") if fits else None


def _batch_product(node: Node, walk: Walk, has: Has) -> Become | None:
    """BatchMatMul does not broadcast."""
    attrs = node.signature.attrs
    if node.op == "BatchMatMulV3":
        return as_op(node, "BatchMatMulV2", T=attrs["Ta"]) if attrs["Ta"] is attrs["Tb"] is attrs["Tout"] else None
    left, right = (None if dims is None else dims[:-2] for dims in map(walk.shape, node.inputs))
    if (left == right and element_count(left) is not None) or _have_one_shape(node.inputs, walk):
        return as_op(node, "BatchMatMul")
    if not has("BatchMatMul", "Shape", "StridedSlice", "ConcatV2", "BroadcastArgs", "BroadcastTo"):
        return None
    zero, cut, step = (walk.constant(node, "bound", [bound], dtypes.int32) for bound in (0, -2, 1))
    axis, types = walk.constant(node, "axis", 0, dtypes.int32), {"T": dtypes.int32, "Index": dtypes.int32}
    shapes = [_shape(tensor, node, walk) for tensor in node.inputs]
    batches = [walk.add(node, "batch", "StridedSlice", [shape, zero, cut, step], types) for shape in shapes]
    batch = walk.add(node, "batch", "BroadcastArgs", batches, {"T": dtypes.int32})
    inputs = []
    for tensor, shape in zip(node.inputs, shapes):
        matrix = walk.add(node, "matrix", "StridedSlice", [shape, cut, zero, step], types | {"end_mask": 1})
        whole = walk.add(node, "shape", "ConcatV2", [batch, matrix, axis], {"T": dtypes.int32, "N": 2})
        inputs.append(_broadcast(tensor, whole, node, walk))
    return as_op(node, "BatchMatMul", inputs)


def _select(node: Node, walk: Walk, has: Has) -> Become | None:
    """Select broadcasts only a scalar condition, and takes a vector to choose rows."""
    if _have_one_shape(node.inputs[walk.shape(node.inputs[0]) == () :], walk):
        return as_op(node, "Select")
    if not has("Select", "Shape", "BroadcastArgs", "BroadcastTo"):
        return None
    shape, *others = (_shape(tensor, node, walk) for tensor in node.inputs)
    for other in others:
        shape = walk.add(node, "shape", "BroadcastArgs", [shape, other], {"T": dtypes.int32})
    return as_op(node, "Select", [_broadcast(tensor, shape, node, walk) for tensor in node.inputs])


def _shape(tensor: Output, node: Node, walk: Walk) -> Output:
    return walk.add(node, "shape", "Shape", [tensor], {"T": tensor.dtype.base})


def _broadcast(tensor: Output, shape: Output, node: Node, walk: Walk) -> Output:
    return walk.add(node, "broadcast", "BroadcastTo", [tensor, shape], {"T": tensor.dtype.base})


def _have_one_shape(tensors: Sequence[Output], walk: Walk) -> bool:
    """Two unknown sizes may differ, unless both are those of one tensor."""
    shapes = set(map(walk.shape, tensors))
    is_known = len(shapes) == 1 and element_count(shapes.pop()) is not None
    return is_known or len({_shape_source(tensor, walk) for tensor in tensors}) == 1


def _shape_source(tensor: Output, walk: Walk) -> Output:
    for _ in range(_STEPS):
        node = tensor.node
        shaping = {source for source in node.inputs if node.op in BINARY and walk.shape(source) != ()}
        tensor = shaping.pop() if len(shaping) == 1 else input_behind(tensor, _SAME_SHAPE) or tensor
    return tensor


def _without_neutral_input(op: str) -> Callable[[Node, Walk, Has], Become | None]:
    """Return a rule that drops a last input of zero.

    The older op lacks the last input, an axis or a padding value, and takes it to be zero.
    """

    def older(node: Node, walk: Walk, _has: Has) -> Become | None:
        value = walk.value(node.inputs[-1])
        if value is None or value.shape != () or value.dtype == object or any(value.tobytes()):
            return None
        is_same = not node.attrs.get("batch_dims")
        return as_op(node, op, node.inputs[:-1])._replace(waits=walk.waits_of(node.inputs[-1])) if is_same else None

    return older


def _concat(node: Node, _walk: Walk, _has: Has) -> Become | None:
    *values, axis = node.inputs
    return as_op(node, "Concat", [axis, *values]) if axis.dtype is dtypes.int32 else None


def _max_pool(node: Node, walk: Walk, _has: Has) -> Become | None:
    size, strides = map(walk.value, node.inputs[1:])
    if size is None or strides is None or not size.shape == strides.shape == (4,):
        return None
    older = as_op(node, "MaxPool", node.inputs[:1], ksize=size.tolist(), strides=strides.tolist())
    return older._replace(waits=walk.waits_of(*node.inputs[1:]))


def _leaky_relu(node: Node, walk: Walk, has: Has) -> Become | None:
    alpha, dtype = node.signature.attrs["alpha"], node.signature.attrs["T"]
    if not (0 < alpha <= 1 and has("Mul", "Maximum")):
        return None
    slope = walk.constant(node, "alpha", alpha, dtype)
    return as_op(node, "Maximum", [walk.add(node, "mul", "Mul", [slope, node.inputs[0]], {"T": dtype}), node.inputs[0]])


def _diagonals(node: Node, walk: Walk, _has: Has) -> Become | None:
    """Propose the V2 op for a V3 op on diagonals.

    The older ops know only one way to align diagonals of different lengths. For one diagonal there is no other.
    """
    band = walk.value(node.inputs[2 if node.op == "MatrixSetDiagV3" else 1])
    is_single = band is not None and len(set(band.flat)) == 1
    return (
        as_op(node, node.op.replace("V3", "V2")) if is_single or node.signature.attrs["align"] == "LEFT_LEFT" else None
    )


def _parse_example(node: Node, walk: Walk, has: Has) -> Become | None:
    """Propose ParseExample in place of ParseExampleV2.

    The older op takes each key as an input of its own, and only a batch of examples.
    """
    serialized, names, *_ = node.inputs
    sparse, dense, ragged = map(walk.value, node.inputs[2:5])
    if sparse is None or dense is None or ragged is None or ragged.size or not has("ParseExample"):
        return None
    if len(walk.shape(serialized) or _traced_shape(serialized) or ()) != 1:
        return None
    keys = [walk.constant(node, "key", key, dtypes.string) for key in (*sparse.flat, *dense.flat)]
    inputs = [serialized, names, *keys, *node.inputs[5:]]
    return as_op(node, "ParseExample", inputs, Nsparse=sparse.size, Ndense=dense.size)


def _traced_shape(tensor: Output) -> Shape:
    """Return the shape that a function declares for this argument."""
    node, function = tensor.node, tensor.graph.function_name
    if function is None or node.op != ARGUMENT:
        return None
    extra = node.graph.library[function].header.arg_attr.get(node.attrs["index"])
    return next(iter(recorded_shapes(NO_ATTRS.updated(extra.attr if extra else {}))), None)


def _no_op(node: Node, walk: Walk, _has: Has) -> Become:
    return Become("NoOp", [], {}, [walk.anchor(node.inputs[0])])


_OLDER: dict[str, Callable[[Node, Walk, Has], Become | None]] = {
    "BatchMatMulV2": _batch_product,
    "BatchMatMulV3": _batch_product,
    "ConcatV2": _concat,
    "DisableCopyOnRead": _no_op,
    "FusedBatchNormV2": _batch_norm,
    "FusedBatchNormV3": _batch_norm,
    "GatherV2": _without_neutral_input("Gather"),
    "LeakyRelu": _leaky_relu,
    **dict.fromkeys(("MatrixDiagV3", "MatrixDiagPartV3", "MatrixSetDiagV3"), _diagonals),
    "MaxPoolV2": _max_pool,
    "ParseExampleV2": _parse_example,
    "PadV2": _without_neutral_input("Pad"),
    "SelectV2": _select,
}
