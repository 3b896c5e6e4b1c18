"""Examples, CSV records and binary strings."""

import gzip
import zlib
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from graphtool import proto
from graphtool.tensors.codec import encode_tensor
from tools.oracle.case import Case, sample
from tools.oracle.cases.strings import texts

FIELDS = {int: "int64_list", float: "float_list", bytes: "bytes_list"}
NO_NAMES = texts()
NO_INTS = np.zeros(0, np.int64)
FEATURES = [{"i": [1, 2], "f": [0.5], "s": [b"a", b"", b"c\0"]}, {"i": [3, 4], "s": []}, {"i": [5, 6], "s": [b"d"]}]
LISTS = [{"i": [[1, 2], [3, 4]], "s": [[b"a"], [], [b"b", b"c"]]}, {"i": []}, {"i": [[5, 6]], "f": [[1.5]]}]
# TensorFlow cannot parse one feature in two ways at once, so sparse and ragged ones get copies.
COPIES = {"sparse": "s", "sparse_floats": "f", "ragged": "s"}


def _with_copies(named: dict[str, Any]) -> dict[str, Any]:
    return named | {copy: named[key] for copy, key in COPIES.items() if key in named}


def _feature(values: list[Any]) -> dict[str, Any]:
    return {FIELDS[type(values[0])]: {"value": values}} if values else {}


def _features(named: dict[str, Any]) -> dict[str, Any]:
    return {"feature": {key: proto.Feature(**_feature(values)) for key, values in _with_copies(named).items()}}


def _sequence(context: dict[str, Any], lists: dict[str, Any]) -> bytes:
    listed = {key: proto.FeatureList(feature=map(_feature, steps)) for key, steps in _with_copies(lists).items()}
    example = proto.SequenceExample(context=_features(context), feature_lists={"feature_list": listed})
    return example.SerializeToString(deterministic=True)


def _examples() -> Iterator[Case]:
    batch = texts(*(proto.Example(features=_features(f)).SerializeToString(deterministic=True) for f in FEATURES))
    dense: list[tuple[str, Any, list[int | None]]] = [
        ("i", NO_INTS, [2]),
        ("i", NO_INTS, [1, 2]),
        ("i", NO_INTS, [3]),
        ("i", np.int64(-1), [None, 2]),
        ("i", np.zeros(2, np.float32), [2]),
        ("f", np.float32(9), []),
        ("f", np.zeros(0, np.float32), []),
        ("s", "pad", [None]),
        ("s", "pad", [None, 2]),
        ("absent", np.array([7, 8]), [2]),
        ("absent", np.array([7, 8]), [3]),
    ]
    sparse = ["sparse", "sparse_floats"]
    ragged = {"num_sparse": 2, "ragged_value_types": ["string"], "ragged_split_types": ["int32"]}
    for key, default, shape in dense:
        attrs = {"sparse_types": ["string", "float32"], "dense_shapes": [shape]}
        for records in (batch, batch[0], batch[1], batch[:0]):
            yield Case("ParseExampleV2", records, NO_NAMES, sparse, [key], ["ragged"], [default], **attrs, **ragged)
        yield Case("ParseExample", batch, NO_NAMES, sparse, [key], [default], **attrs)
        yield Case(
            "ParseSingleExample", batch[0], [default], num_sparse=2, sparse_keys=sparse, dense_keys=[key], **attrs
        )
    yield Case("ParseExample", texts("\n\x05a"), NO_NAMES, ["s"], [], [], sparse_types=["string"], dense_shapes=[])
    yield Case("DecodeJSONExample", ['{"features": {"feature": {"i": {"bytesList": {"value": ["YQ=="]}}}}}', "{}"])
    yield Case("DecodeJSONExample", "{")


def _sequences() -> Iterator[Case]:
    batch, defaults = texts(*map(_sequence, FEATURES, LISTS)), [np.float32(9)]
    dense = [("i", "int64", [2]), ("i", "int64", []), ("f", "float32", []), ("absent", "string", [2])]
    for (key, dtype, shape), optional in product(dense, (False, True)):
        attrs: dict[str, Any] = {"context_sparse_types": ["string"], "context_dense_shapes": [[]]}
        attrs |= {"feature_list_sparse_types": ["string"], "feature_list_dense_types": [dtype]}
        attrs |= {"feature_list_dense_shapes": [shape]}
        missing = [key] if optional else []
        yield Case(
            "ParseSingleSequenceExample", batch[0], texts(*missing), ["s"], ["f"], ["s"], [key], defaults, "", **attrs
        )
        attrs |= {"Ncontext_sparse": 1, "Nfeature_list_sparse": 1, "Nfeature_list_dense": 1}
        named = {"context_sparse_keys": ["s"], "context_dense_keys": ["f"], "Ncontext_dense": 1}
        named |= {"feature_list_sparse_keys": ["s"], "feature_list_dense_keys": [key]}
        named |= {"feature_list_dense_missing_assumed_empty": missing}
        yield Case("ParseSequenceExample", batch, NO_NAMES, defaults, **attrs, **named)
        plain = ["s"], ["f"], NO_NAMES, ["s"], [key], NO_NAMES
        yield Case("ParseSequenceExampleV2", batch[0], NO_NAMES, *plain, [optional], defaults, **attrs)
        attrs |= {"context_ragged_value_types": ["int64"], "context_ragged_split_types": ["int64"]}
        attrs |= {"feature_list_ragged_value_types": ["string"], "feature_list_ragged_split_types": ["int32"]}
        keys = ["s"], ["f"], ["i"], ["s"], [key], ["ragged"]
        yield Case("ParseSequenceExampleV2", batch, NO_NAMES, *keys, [optional], defaults, **attrs)


def _csv() -> Iterator[Case]:
    records = ("1,2.5,a", " 1 ,, a ", "1,2,", ",2,a", '"1","2","a,""b"""', '1,2,a"b', '1,2,"a"b', '1,2,"a', "1,2", "")
    records += ("1,2,a\n", "1,2,a\r\n", "\n1,2,a", '1,2,"a\nb"', "1.0,2,a", "1,NA,NA", "1,2,a,b", '1,2,""', "1,2,\n")
    defaults = [NO_INTS, np.float32([7]), "none"]
    for record in records:
        yield Case("DecodeCSV", record, defaults, na_value="NA")
        yield Case("DecodeCSV", [record], defaults, use_quote_delim=False)
        yield Case("DecodeCSV", [record], defaults[1:2], select_cols=[1])
    yield Case("DecodeCSV", [["1|2|a,b"], ["3||"]], defaults, field_delim="|")
    yield Case("DecodeCSV", texts(), defaults)


def _binary(rng: np.random.Generator) -> Iterator[Case]:
    data = texts(bytes(range(16)), bytes(range(40, 56)))
    for dtype, little in product(("uint8", "int16", "float16", "float32", "int64", "complex64"), (True, False)):
        yield Case("DecodeRaw", data, out_type=dtype, little_endian=little)
        yield Case("DecodePaddedRaw", texts(b"abcd", b"", bytes(range(20))), 8, out_type=dtype, little_endian=little)
    for odd in (texts("", ""), texts(), texts("abc"), texts("ab", "abcd"), "ab"):
        yield Case("DecodeRaw", odd, out_type="int16")
        yield from (Case("DecodePaddedRaw", odd, length, out_type="int16") for length in (0, 3, 4))
    for dtype, shape in product(("float32", "string", "bool", "int64"), ((), (2, 3), (0,))):
        value = sample(rng, shape, dtype)
        yield Case("SerializeTensor", value)
        yield from (Case("ParseTensor", encode_tensor(value).SerializeToString(), out_type=t) for t in (dtype, "int8"))
    yield Case("ParseTensor", b"\xff", out_type="int8")
    packed, zipped = zlib.compress(b"ab" * 50), gzip.compress(b"cd" * 50, mtime=0)
    for kind, content in product(("", "ZLIB", "GZIP"), (packed, zipped, zipped * 2, b"junk", b"")):
        yield Case("DecodeCompressed", [content], compression_type=kind)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for group in (_examples(), _sequences(), _csv(), _binary(rng)):
        yield from group
