"""What an ONNX op takes and gives in one opset, and for which dtypes ONNX Runtime has a kernel.

`runtime_kernels.json` is recorded from the oldest supported ONNX Runtime by `python -m tools.record_onnx_kernels`, so
what is exported does not depend on what is installed.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import onnx
import onnx_ir as ir
from onnx.defs import OpSchema

from graphtool.export.building.tensors import Refusal
from graphtool.export.opsets import ML_OPSET, OPSETS
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType

ML_DOMAIN = "ai.onnx.ml"
KERNELS = Path(__file__).with_name("runtime_kernels.json")

_PLAIN = "bool string float16 bfloat16 int8 int16 int32 int64 uint8 uint16 uint32 uint64"
_ONNX_NAMES = {dtypes.as_dtype(name): name for name in _PLAIN.split()} | {
    dtypes.float32: "float",
    dtypes.float64: "double",
}
DTYPES = {name: dtype for dtype, name in _ONNX_NAMES.items()}
# Each holds all values of the narrower type, and casting back wraps as the narrow op would have.
_WIDER = {
    **dict.fromkeys((dtypes.bool_, dtypes.int8, dtypes.uint8, dtypes.int16, dtypes.uint16), dtypes.int32),
    **dict.fromkeys((dtypes.int32, dtypes.uint32), dtypes.int64),
    **dict.fromkeys((dtypes.float16, dtypes.bfloat16), dtypes.float32),
}


def stored_as(dtype: DType) -> DType:
    """Return the type that stands for one in ONNX: a quantized type is the integer of its width."""
    return dtypes.as_dtype(dtype.numpy) if dtype.is_quantized else dtype.base


def element_type(dtype: DType) -> ir.DataType:
    if (name := _ONNX_NAMES.get(stored_as(dtype))) is None:
        raise Refusal(f"ONNX Runtime has no tensors of {dtype}")
    return ir.DataType[name.upper()]


@cache
def schema_of(op: str, opset: int) -> OpSchema:
    if onnx.defs.has(op, ML_DOMAIN):
        return onnx.defs.get_schema(op, ML_OPSET, ML_DOMAIN)
    if not onnx.defs.has(op, opset):
        later = next(each for each in OPSETS if onnx.defs.has(op, each))
        raise Refusal(f"ONNX has {op} only from opset {later} on")
    return onnx.defs.get_schema(op, opset)


@cache
def attribute_types(op: str, opset: int) -> dict[str, ir.AttributeType]:
    declared: Mapping[str, Any] = schema_of(op, opset).attributes
    return {name: ir.AttributeType[each.type.name] for name, each in declared.items()}


@cache
def type_variables(op: str, opset: int, inputs: int, outputs: int) -> tuple[list[str], list[str]]:
    """Return the type variable, or the fixed type such as "tensor(int64)", of each input and of each output."""
    schema = schema_of(op, opset)
    if inputs > schema.max_input:
        raise Refusal(f"ONNX's {op} cannot do this in opset {opset}")
    taken, given = ([each.type_str for each in side] for side in (schema.inputs, schema.outputs))
    return (taken + taken[-1:] * inputs)[:inputs], (given + given[-1:] * outputs)[:outputs]


@cache
def allowed_dtypes(op: str, opset: int, variable: str) -> list[DType]:
    constraints = {each.type_param_str: each.allowed_type_strs for each in schema_of(op, opset).type_constraints}
    texts = constraints.get(variable, [variable])
    return [dtype for name, dtype in DTYPES.items() if f"tensor({name})" in texts]


@cache
def _kernels() -> dict[str, list[tuple[int, int, dict[str, str]]]]:
    return dict(json.loads(KERNELS.read_text(encoding="utf-8")))


def _has_kernel(op: str, opset: int, bound: Mapping[str, DType]) -> bool:
    if not all(dtype in allowed_dtypes(op, opset, variable) for variable, dtype in bound.items()):
        return False
    version = schema_of(op, opset).since_version
    # The runtime itself computes float16 in float32 where it must, and a GPU is better off without our casts.
    for names in (_ONNX_NAMES, _ONNX_NAMES | {dtypes.float16: "float"}):
        for first, last, types in _kernels().get(op, ()):
            if first <= version <= last and all(names[bound[v]] in types[v].split() for v in types if v in bound):
                return True
    return False


@cache
def runnable_dtypes(op: str, opset: int, bindings: tuple[tuple[str, DType], ...]) -> dict[str, DType]:
    """Return the dtype to run each type variable in: its own, or else a wider one. Refuses if there is none."""
    for _, dtype in bindings:
        element_type(dtype)
    candidates = [dict(bindings)]
    for candidate in candidates:  # It grows while it is read, so the least widening is found first.
        if _has_kernel(op, opset, candidate):
            return candidate
        wider = (candidate | {name: _WIDER[dtype]} for name, dtype in candidate.items() if dtype in _WIDER)
        candidates += [each for each in wider if each not in candidates]
    raise Refusal(f"ONNX Runtime has no {op} for {bindings[0][1]} in opset {opset}")
