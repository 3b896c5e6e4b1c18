import pytest

from graphtool.validate import validate
from tests.validate.models import FLOAT, X, call, codes, function, joined

CALL = X + call("y", "f")
INTEGER = "input_arg { name: 'a' type: DT_INT32 }"
UNKNOWN = "node_def { name: 'n' op: 'Acme' input: 'a' }"
NEGATE = f"node_def {{ name: 'n' op: 'Neg' input: 'a' {FLOAT} }}"


def functional(op, field="node", source="x", **attrs):
    functions = "".join(f"attr {{ key: '{k}' value {{ func {{ name: '{v}' }} }} }}" for k, v in attrs.items())
    lists = "".join(
        f"attr {{ key: '{k}' value {{ list {{ type: DT_FLOAT }} }} }}"
        for k in (["Tin", "Tout"] if op == "If" else ["T"])
    )
    condition = f"input: '{source}' attr {{ key: 'Tcond' value {{ type: DT_FLOAT }} }}" if op == "If" else ""
    return f"{field} {{ name: 'y' op: '{op}' {condition} input: '{source}' {lists} {functions} }}"


def generic(dtype):
    body = "node_def { name: 'n' op: 'Sqrt' input: 'a' attr { key: 'T' value { placeholder: 'T' } } }"
    return f"""
        node {{ name: 'x' op: 'Placeholder' attr {{ key: 'dtype' value {{ type: {dtype} }} }} }}
        node {{ name: 'y' op: 'root' input: 'x' attr {{ key: 'T' value {{ type: {dtype} }} }} }}
        library {{ function {{ {body} ret {{ key: 'r' value: 'n:y:0' }} signature {{ name: 'root'
            input_arg {{ name: 'a' type_attr: 'T' }} output_arg {{ name: 'r' type_attr: 'T' }}
            attr {{ name: 'T' type: 'type' }} }} }} }}"""


CASES = {
    "sound": ([CALL, function("f", NEGATE, "n:y:0")], []),
    "missing once": ([CALL, call("z", "f")], ["missing-function"]),
    "argument count": (
        [
            CALL,
            function("f", arguments="input_arg { name: 'a' type: DT_FLOAT } input_arg { name: 'b' type: DT_FLOAT }"),
        ],
        ["bad-call"],
    ),
    "result type": ([X, call("y", "f", results="DT_INT32"), function("f")], ["bad-call"]),
    "body returns another type": ([X, function("f", arguments=INTEGER)], ["type-mismatch?"]),
    "result names nothing": ([CALL, function("f", result="gone:y:0")], ["missing-input"]),
    "result names no output": ([CALL, function("f", NEGATE, "n:z:0")], ["missing-output"]),
    "unknown op in two bodies": ([CALL, function("g", UNKNOWN), function("f", UNKNOWN)], ["unknown-op"]),
    "unknown op that never runs": ([X, function("f", UNKNOWN)], ["unknown-op?"]),
    "equal repeat": ([CALL, function("f"), function("f")], []),
    "other repeat": ([CALL, function("f"), function("f", NEGATE, "n:y:0")], ["function-conflict"]),
    "named like an op": ([X, function("Relu")], ["function-conflict"]),
    "branches": ([X, functional("If", then_branch="f", else_branch="f"), function("f")], []),
    "branch": (
        [
            X,
            functional("If", then_branch="f", else_branch="g"),
            function("f"),
            function(
                "g",
                "node_def { name: 'n' op: 'Cast' input: 'a' attr { key: 'SrcT' value { type: DT_INT32 } }"
                " attr { key: 'DstT' value { type: DT_FLOAT } } }",
                "n:y:0",
                INTEGER,
            ),
        ],
        ["bad-call"],
    ),
    "loop": ([X, functional("While", cond="f", body="f"), function("f")], []),
    "loop without body": ([X, functional("While", cond="f", body="g"), function("f")], ["missing-function"]),
    "endless recursion": (
        [
            CALL,
            function("f", call("n", "g", "a", "node_def"), "n:output:0"),
            function("g", call("n", "f", "a", "node_def"), "n:output:0"),
        ],
        ["recursive-function"],
    ),
    "recursion with a way out": (
        [
            CALL,
            function("g"),
            function("f", functional("If", "node_def", "a", then_branch="f", else_branch="g"), "y:output:0"),
        ],
        ["recursive-function?"],
    ),
    "generic": ([generic("DT_FLOAT")], []),
    "generic with a bad type": ([generic("DT_STRING")], ["bad-attr"]),
    "gradient": (
        [CALL, function("f"), "library { gradient { function_name: 'f' gradient_func: 'g' } }"],
        ["missing-function?"],
    ),
}


@pytest.mark.parametrize(("parts", "expected"), CASES.values(), ids=CASES)
def test_functions(parts, expected):
    assert codes(joined(*parts)) == expected


def test_a_shape_fault_in_a_body_is_a_warning_that_names_the_function():
    shape = "arg_attr { key: 0 value { attr { key: '_output_shapes' value { list { shape { dim { size: 3 } } } } } } }"
    body = f"{shape} node_def {{ name: 'n' op: 'MatMul' input: ['a', 'a'] {FLOAT} }}"
    (finding,) = validate(joined(CALL, function("f", body, "n:product:0")))
    assert (finding.code, finding.severity, finding.location.function) == ("shape-mismatch", "warning", "f")


def test_a_long_chain_of_calls_needs_no_deep_stack():
    chain = [function(f"f{i}", call("n", f"f{i + 1}", "a", "node_def"), "n:output:0") for i in range(1100)]
    assert codes(joined(X, call("y", "f0"), *chain, function("f1100"))) == []
