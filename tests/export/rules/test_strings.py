"""Edges of the string ops that the recorded cases lack."""

import numpy as np
import pytest

import graphtool
from graphtool import GraphError
from tests.export.harness import exported_ops, one_op, texts

LINES = ("x", (None,), "string")
GATHERED = {"Tparams": "string", "Tindices": "int32", "Taxis": "int32"}
FEEDS = [
    {"x": texts("", " ", "é ü\u00a0日本,語", ",a,,b,", "\ta\nb  c\v\f\r", "日日日", "a\0b c")},
    {"x": texts("", "")},
    {"x": texts()},
]


@pytest.mark.parametrize(
    ("op", "separator", "attrs"),
    [
        *(("StringSplit", each, {"skip_empty": skips}) for each in (" ", ", ") for skips in (False, True)),
        *(("StringSplitV2", each, {}) for each in ("", " ", ",", "日日")),
        *(("StringSplitV2", ",", {"maxsplit": most}) for most in (0, 1, 2)),
    ],
)
def test_splitting_agrees_on_empty_tokens_and_other_scripts(op, separator, attrs):
    exported_ops(*one_op(op, LINES, separator.encode(), **attrs), *FEEDS)


def test_joining_and_matching_agree_on_other_scripts():
    exported_ops(*one_op("StringJoin", LINES, "ß".encode(), N=2, separator="→"), *FEEDS)
    exported_ops(*one_op("ReduceJoin", LINES, np.int32(0), separator="→"), *FEEDS)
    exported_ops(*one_op("StaticRegexFullMatch", LINES, pattern=r"\pL{3}|\w.\w c|"), *FEEDS)


@pytest.mark.parametrize("axis", [0, 1])
def test_gathered_rows_of_strings_are_whole(axis):
    graph, outputs = one_op("GatherV2", ("x", (None,) * 3, "string"), np.int32([1, 0]), np.int32(axis), **GATHERED)
    exported_ops(graph, outputs, {"x": texts(*"abcdefghijkl").reshape(2, 3, 2)})


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "uint64"])
def test_the_extreme_integers_are_printed(dtype):
    limits = np.iinfo(dtype)
    exported_ops(*one_op("AsString", ("x", (None,), dtype)), {"x": np.array([limits.min, 0, 65, limits.max], dtype)})


@pytest.mark.parametrize(
    ("dtype", "spelt"),
    [
        ("int32", [" 12 ", "+7", "-2147483648", "010"]),
        ("int64", ["9223372036854775807", "-9007199254740993"]),
        ("float32", [" 1.5 ", "-.5e3", "inf", "-Infinity", "nan", "0x10", "1e39", "1e-50"]),
    ],
)
def test_numbers_are_read_in_every_spelling(dtype, spelt):
    exported_ops(*one_op("StringToNumber", LINES, out_type=dtype), {"x": texts(*spelt)}, tolerance=0)


@pytest.mark.parametrize(
    ("made", "reason"),
    [
        (("StringSplit", LINES, "é".encode()), "cut characters into bytes"),
        (("StringSplitV2", LINES, b"\xc3"), "its separator is not"),
        (("AsString", ("x", (None,))), "how to print"),
    ],
)
def test_what_would_differ_is_refused(made, reason):
    graph, outputs = one_op(*made)
    with pytest.raises(GraphError, match=reason):
        graphtool.to_onnx(graph, outputs={"out": outputs[0]})
