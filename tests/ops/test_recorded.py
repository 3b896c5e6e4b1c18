"""Kernels and shape rules against TensorFlow's answers, as recorded by `tools/oracle/record.py`."""

import base64
import json
import lzma
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from graphtool import proto
from graphtool.opdefs.registry import GRAPH_VERSION, find_op
from graphtool.ops.binding import KERNEL_FAILURES, apply_shape_rule, bind_kernel
from graphtool.ops.facts import Fact
from graphtool.ops.registry import find_kernel, find_shape_rule
from graphtool.tensors import dtypes
from graphtool.tensors.codec import decode_tensor
from graphtool.tensors.shapes import compatible, merge

TOLERANCES = {"bfloat16": 2e-2, "float16": 4e-3, "float32": 2e-5, "complex64": 2e-5}
RECORDED = [
    pytest.param(cases, id=f"{path.name.split('.')[0]}-{op}")
    for path in sorted(Path(__file__).with_name("recorded").glob("*.json.xz"))
    for op, cases in json.loads(lzma.decompress(path.read_bytes())).items()
]


def arrays(encoded):
    return [decode_tensor(proto.TensorProto.FromString(base64.b64decode(text))) for text in encoded]


def each_case(cases, check):
    for number, case in enumerate(cases):
        node = proto.NodeDef.FromString(base64.b64decode(case["node"]))
        spec = find_op(node.op)
        signature, inputs = spec.signature(spec.make_attrs(node.attr)), arrays(case["inputs"])
        try:
            with np.errstate(all="ignore"):
                check(case, signature, inputs)
        except BaseException as error:
            shown = [array.tolist() if array.size <= 12 else f"{array.dtype}{array.shape}" for array in inputs]
            error.add_note(f"case {number}: {dict(signature.attrs)} on {shown}")
            raise


def check_kernel(case, signature, inputs):
    context = SimpleNamespace(node_name="node", node_state={}, resources={}, log=print)
    run = bind_kernel(find_kernel(signature.spec.name), signature, context)
    if case["outputs"] is None:
        with pytest.raises(KERNEL_FAILURES):
            run(*inputs)
        return
    for got, wanted, dtype in zip(run(*inputs), arrays(case["outputs"]), signature.output_dtypes, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if not case["compares_values"]:
            continue
        if dtype.is_floating or dtype.is_complex:
            tolerance = case["tolerance"] or TOLERANCES.get(dtype.name, 1e-9)
            wide = np.complex128 if dtype.is_complex else np.float64
            np.testing.assert_allclose(got.astype(wide), wanted.astype(wide), tolerance, tolerance)
        else:
            assert got.tolist() == wanted.tolist()
            assert dtype is not dtypes.string or all(type(item) is bytes for item in got.flat)


def check_shape_rule(case, signature, inputs):
    for view, static_shapes in case["static"]:
        facts = [
            Fact(array.shape, dtype=dtype, value=array)
            if seen == "constant"
            else Fact(None if seen is None else tuple(seen), dtype=dtype)
            for seen, array, dtype in zip(view, inputs, signature.input_dtypes)
        ]
        inferred = apply_shape_rule(find_shape_rule(signature.spec.name), signature, facts, GRAPH_VERSION)
        for fact, static, computed in zip(inferred, static_shapes, arrays(case["outputs"]), strict=True):
            static = None if static is None else tuple(static)
            assert compatible(fact.dims, computed.shape), f"wrong for {view}"
            if compatible(static, computed.shape):  # A few of TensorFlow's own rules are wrong.
                assert merge(fact.dims, static) == fact.dims, f"vaguer than TensorFlow's {static} for {view}"
            if (fact.partial is not None and computed.ndim <= 1) or (fact.value is not None and fact.dtype.is_integer):
                assert compatible(fact.entries(), tuple(computed.ravel().tolist())), f"wrong elements for {view}"


@pytest.mark.parametrize("cases", RECORDED)
def test_kernel_gives_tensorflows_results(cases):
    each_case(cases, check_kernel)


@pytest.mark.parametrize("cases", RECORDED)
def test_inferred_shape_admits_the_result_and_is_as_exact_as_tensorflows(cases):
    each_case(cases, check_shape_rule)
