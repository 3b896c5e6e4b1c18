"""ONNX rules against TensorFlow's recorded answers: in ONNX Runtime, each case is right or refused."""

import numpy as np
import pytest

from graphtool import Graph, Output
from graphtool.export.assembling import assembled
from graphtool.export.building.tensors import Refusal
from graphtool.export.opsets import DEFAULT_OPSET, OPSETS
from graphtool.export.translation import Translator
from graphtool.ops.facts import Fact
from graphtool.ops.registry import ops_with_onnx_rule
from graphtool.tensors import dtypes
from tests.export.harness import run_onnx
from tests.ops.test_recorded import RECORDED, TOLERANCES, arrays, each_case

# Recorded draws have a seed, and so are refused. tests/export/rules/random has those without.
JUDGED_OPS = set(ops_with_onnx_rule()) - {"RandomUniform", "RandomStandardNormal"}
WITH_RULES = [each for each in RECORDED if each.id.partition("-")[2] in JUDGED_OPS]


def is_documented_difference(signature, inputs, wanted, view):
    """The few cases that docs/onnx.md lists. In the first, ONNX Runtime fails instead of giving a result."""
    op = signature.spec.name
    if "Conv" in op and "Backprop" not in op and view[0] != "constant":
        declared, at = view[0] or (None, None), -1 if op.endswith("PadConv2D") else 1  # The place of the filter.
        is_grouped = "Depthwise" not in op and inputs[0].shape[-1] != inputs[at].shape[-2]
        is_too_small = 0 in wanted[0].shape[1:]  # For the window.
        return (is_grouped and declared[-1] is None) or (is_too_small and None in (*declared[1:], *view[at]))
    return op.startswith("MaxPool") and not np.isfinite(inputs[0]).all()


def views(inputs):
    """Yield an opset, and for each input its declared sizes or "constant"."""
    static, unknown = [x.shape for x in inputs], [(None,) * x.ndim for x in inputs]
    parameters = ["constant"] * (len(inputs) - 1)
    yield DEFAULT_OPSET, static
    yield OPSETS[-1], unknown
    if len(inputs) > 1:
        yield OPSETS[0], [*static[:1], *parameters]
        yield DEFAULT_OPSET, [unknown[0], *parameters]
        yield DEFAULT_OPSET, ["constant" if x.dtype.kind == "i" else (None, *x.shape[1:])[: x.ndim] for x in inputs]
    yield DEFAULT_OPSET, [None, *parameters][: len(inputs)]


def translated(signature, inputs, opset, view):
    """Return the model, its feeds and the ports that it gives, or None if all are refused."""
    graph = Graph()
    sources = [Output(graph.add_node(f"x{index}", "NoOp")) for index in range(len(inputs))]
    node = graph.add_node("node", signature.spec.name, sources, signature.attrs)
    b, given, feeds = Translator(graph, opset), {}, {}
    for source, array, dtype, seen in zip(sources, inputs, signature.input_dtypes, view):
        if seen == "constant" or dtype is dtypes.bfloat16:  # ONNX Runtime cannot be fed one from NumPy.
            given[source] = b.constant(array, dtype)
        else:
            given[source] = b.add_input(b.unique_name(source.node.name), Fact(seen, dtype=dtype.base))
            feeds[source.node.name] = array
    tensors = b.translate(graph, given, node.outputs)
    ports = [x.port for x in node.outputs if not (v := tensors[x].source.value) or v.producer() not in b.refused]
    for port in ports:
        b.add_output(b.unique_name(f"y{port}"), tensors[Output(node, port)])
    model, refused = assembled(b)
    return (model, feeds, ports) if ports and not refused else None


def is_text(item):
    return isinstance(item, bytes) and item.decode(errors="ignore").encode() == item


def with_text_only(signature, inputs, wanted):
    """Leave out the subjects of a match that are no text. Every recorded case has one."""
    if not signature.spec.name.endswith("RegexFullMatch"):
        return inputs, wanted
    kept = np.vectorize(is_text, [bool])(inputs[0])
    return [inputs[0][kept], *inputs[1:]], [wanted[0][kept]]


def can_be_asked(signature, values):
    """ONNX Runtime's Python interface takes no bytes that are no text, and gives no bfloat16."""
    texts = (item for array in values if array.dtype == object for item in array.flat)
    return all(map(is_text, texts)) and dtypes.bfloat16 not in signature.output_dtypes


def check_result(got, wanted, case):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    if case["compares_values"] and got.dtype.kind == "f":
        tolerance = max(case["tolerance"] or 0, TOLERANCES.get(got.dtype.name, 1e-7))
        np.testing.assert_allclose(got.astype(np.float64), wanted.astype(np.float64), tolerance, tolerance)
    elif case["compares_values"]:
        assert got.tolist() == wanted.tolist()


@pytest.mark.parametrize("cases", WITH_RULES)
def test_export_gives_tensorflows_results_or_is_refused(cases):
    right = []

    def check(case, signature, inputs):
        if case["outputs"] is None:
            return
        inputs, wanted = with_text_only(signature, inputs, arrays(case["outputs"]))
        if not can_be_asked(signature, [*inputs, *wanted]):
            return
        if not wanted:
            right.append(case)
        for opset, view in views(inputs):
            if is_documented_difference(signature, inputs, wanted, view):
                continue
            try:
                if (made := translated(signature, inputs, opset, view)) is not None:
                    model, feeds, ports = made
                    for port, got in zip(ports, run_onnx(model, feeds).values()):
                        check_result(got, wanted[port], case)
                    right.append(case)
            except Refusal:  # Of an input's or an output's dtype.
                continue
            except BaseException as error:
                error.add_note(f"in opset {opset}, with the inputs declared as {view}")
                raise

    each_case(cases, check)
    assert right, "the rule refuses every case"
