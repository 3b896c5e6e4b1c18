"""TensorFlow's own ops in place of those that only TensorFlow.js runs.

The converter fuses a convolution or product with its bias and activation, in combinations for which TensorFlow has no
kernel, and invents `Prelu`. The last node of each replacement keeps the name, so nothing that reads it changes.
"""

from collections.abc import Iterator

from graphtool import proto
from graphtool.graph.names import free_name
from graphtool.opdefs.registry import bundled_ops
from graphtool.ops.traits import FUSED_STEP_ARGUMENTS
from graphtool.tensors import dtypes

_UNFUSED = {
    "_FusedConv2D": "Conv2D",
    "_FusedMatMul": "MatMul",
    "FusedDepthwiseConv2dNative": "DepthwiseConv2dNative",
    "_FusedDepthwiseConv2dNative": "DepthwiseConv2dNative",
    "DepthwiseConv2d": "DepthwiseConv2dNative",
}
# By the number of further inputs that each takes.
_STEPS = {step: FUSED_STEP_ARGUMENTS[step] for step in ("BiasAdd", "Prelu")}
_STEPS |= dict.fromkeys(("NoOp", "Relu", "Relu6", "Elu", "LeakyRelu", "Sigmoid", "Tanh"), 0)
_REMOVED_PLACEHOLDER = "^unused_control_flow_input"  # The converter drops these nodes, but not the edges from them.


def lower(graph_def: proto.GraphDef) -> None:
    """Replace those ops, in functions too. A node that is malformed stays, for `validate` to report."""
    nodes = list(_Body(list(graph_def.node), in_function=False).lowered())
    graph_def.ClearField("node")
    graph_def.node.extend(nodes)
    for function in graph_def.library.function:
        body = _Body(list(function.node_def), in_function=True)
        nodes = list(body.lowered())
        for node in nodes:
            node.input[:] = [body.moved.get(name, name) for name in node.input]
        function.ret.update({key: body.moved.get(name, name) for key, name in function.ret.items()})
        function.ClearField("node_def")
        function.node_def.extend(nodes)


class _Body:
    def __init__(self, nodes: list[proto.NodeDef], *, in_function: bool) -> None:
        self._nodes, self._in_function = nodes, in_function
        self._names = {node.name for node in nodes}
        self._constants = {node.name: node for node in nodes if node.op == "Const" and "value" in node.attr}
        self._made: list[proto.NodeDef] = []
        self.moved: dict[str, str] = {}  # In a function, an input names its source's output, which differs by op.

    def lowered(self) -> Iterator[proto.NodeDef]:
        for node in self._nodes:
            node.ClearField("device")  # TensorFlow.js ignores it, and the converter sets it only to get ops fused.
            data = [name for name in node.input if not name.startswith("^")]
            controls = [name for name in node.input if name.startswith("^") and not self._was_removed(name)]
            node.input[:] = [*data, *controls]  # The converter appends fused inputs after the control inputs.
            self._made = []
            if node.op in _UNFUSED:
                self._unfuse(node, data)
            elif node.op == "Prelu" and len(data) == 2:
                self._prelu(node, *data)
            elif node.op == "BiasAdd" and len(data) == 2 and not self._suits_bias_add(node, data[1]):
                self._add(node, "AddV2", *data)
            if self._made:
                for made in self._made:
                    made.input.extend(controls)
                self._made[-1].name = node.name
                for output in ("output", "product", "activations"):
                    self.moved[f"{node.name}:{output}:0"] = self._result(self._made[-1])
            yield from self._made or [node]

    def _was_removed(self, control: str) -> bool:
        return control.startswith(_REMOVED_PLACEHOLDER) and control[1:] not in self._names

    def _unfuse(self, node: proto.NodeDef, data: list[str]) -> None:
        steps = [step.decode(errors="replace") for step in _attr(node, "fused_ops").list.s]
        if not all(step in _STEPS for step in steps) or len(data) != 2 + sum(map(_STEPS.__getitem__, steps)):
            return
        result, arguments = self._add(node, _UNFUSED[node.op], *data[:2]), iter(data[2:])
        for step in steps:
            if step == "BiasAdd":
                bias = next(arguments)
                result = self._add(node, "BiasAdd" if self._suits_bias_add(node, bias) else "AddV2", result, bias)
            elif step == "Prelu":
                result = self._prelu(node, result, next(arguments))
            elif step != "NoOp":
                result = self._add(node, step, result)
                if step == "LeakyRelu" and "leakyrelu_alpha" in node.attr:
                    self._made[-1].attr["alpha"].CopyFrom(node.attr["leakyrelu_alpha"])

    def _suits_bias_add(self, node: proto.NodeDef, bias: str) -> bool:
        """The converter turns any sum after a product into a BiasAdd, which in TensorFlow.js broadcasts."""
        if _attr(node, "data_format").s == b"NCHW":
            return True
        constant = self._constant(bias)
        sizes = [] if constant is None else constant.attr["value"].tensor.tensor_shape.dim
        return len(sizes) == 1 and sizes[0].size > 1

    def _prelu(self, node: proto.NodeDef, x: str, alpha: str) -> str:
        """relu(x) - alpha * relu(-x), of which one term is always zero."""
        if "T" not in node.attr:
            constant = self._constant(alpha)
            node.attr["T"].type = (constant and _attr(constant, "dtype").type) or dtypes.float32.enum
        negative = self._add(node, "Mul", alpha, self._add(node, "Relu", self._add(node, "Neg", x)))
        return self._add(node, "Sub", self._add(node, "Relu", x), negative)

    def _constant(self, name: str) -> proto.NodeDef | None:
        return self._constants.get(name.partition(":")[0])

    def _add(self, original: proto.NodeDef, op: str, *inputs: str) -> str:
        """Make a node with those of the original's attrs that its op has, and return its result."""
        node = proto.NodeDef(name=free_name(f"{original.name}/{op}", self._names), op=op, input=inputs)
        for name in [attr.name for attr in _definition(op).attr if attr.name in original.attr]:
            node.attr[name].CopyFrom(original.attr[name])
        self._names.add(node.name)
        self._made.append(node)
        return self._result(node)

    def _result(self, node: proto.NodeDef) -> str:
        return f"{node.name}:{_definition(node.op).output_arg[0].name}:0" if self._in_function else node.name


def _definition(op: str) -> proto.OpDef:
    return bundled_ops("current")[op]


def _attr(node: proto.NodeDef, name: str) -> proto.AttrValue:
    return node.attr.get(name) or proto.AttrValue()  # Indexing would add it.
