"""The ops behind Python's operators, under the names that TensorFlow gives them."""

from __future__ import annotations

from typing import Any

from graphtool.authoring.applying import apply_op
from graphtool.authoring.basics import cast
from graphtool.authoring.conversion import as_tensor, own_dtype
from graphtool.authoring.emitting import building_in, graph_for
from graphtool.authoring.tensors import Tensor
from graphtool.graph.scopes import named
from graphtool.tensors import dtypes

_OPS = {
    "add": "AddV2",
    "sub": "Sub",
    "mul": "Mul",
    "truediv": "RealDiv",
    "floordiv": "FloorDiv",
    "mod": "FloorMod",
    "pow": "Pow",
    "matmul": "BatchMatMulV2",
    "and": "BitwiseAnd",
    "or": "BitwiseOr",
    "xor": "BitwiseXor",
    "invert": "Invert",
}
_OPS_BY_KIND = {
    ("add", "string"): "Add",
    ("and", "bool"): "LogicalAnd",
    ("or", "bool"): "LogicalOr",
    ("xor", "bool"): "NotEqual",
    ("invert", "bool"): "LogicalNot",
    ("Abs", "complex"): "ComplexAbs",
}


def apply_operator(name: str, *operands: Any) -> Tensor:
    """Apply an operator. A Python value takes the dtype of the tensor beside it, on whichever side that is."""
    graph, dtype = graph_for(operands), own_dtype(operands)
    assert dtype is not None
    op = _OPS_BY_KIND.get((name, dtype.kind)) or _OPS.get(name, name)
    with building_in(graph), named(graph, name) as scope:
        inputs = {key: as_tensor(x, own_dtype(x) or dtype, key) for key, x in zip("xy", operands)}
        attrs: dict[str, Any] = {}
        if name == "truediv" and dtype.is_integer and inputs["x"].dtype.base is inputs["y"].dtype.base:
            inputs = {key: cast(x, dtypes.float32 if dtype.size <= 2 else dtypes.float64) for key, x in inputs.items()}
        elif name == "matmul" and inputs["x"].ndim == inputs["y"].ndim == 2:
            op, inputs = "MatMul", {"a": inputs["x"], "b": inputs["y"]}
        elif name in ("Equal", "NotEqual"):
            attrs["incompatible_shape_error"] = False
        elif op == "ComplexAbs":
            attrs["Tout"] = dtypes.float32 if dtype is dtypes.complex64 else dtypes.float64
        result: Tensor = apply_op(op, scope, **inputs, **attrs)
        return result
