"""String ops other than regular expressions."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from tools.oracle.case import Case, sample


def texts(*items: str | bytes) -> np.ndarray:
    return np.array([item.encode() if isinstance(item, str) else item for item in items], object)


WORDS = texts("", " a  b ", "a b c", "a,b,,c,", "\tÉß İ ΑΣ\v\n", "日本😀x", "a ", b"a\0b")
MALFORMED = texts(b"a\xffb", b"\xe2\x82", b"\xf0\x9f\x98z\x01", b"\xed\xa0\x80", b"\xc0\xaf", "\ufeffé\ufffd", "")
NUMBERS = (" 12 ", "+3", "-0", "1e3", "1.", ".5", "0x1F", "1_0", "", "inf", "-NaN", "1e99", "4294967295", "-1", "1 2")


def _elementwise() -> Iterator[Case]:
    for words in (WORDS, WORDS.reshape(2, 4), WORDS[:0], "A b"):
        yield Case("StringStrip", words)
        yield from (Case(op, words) for op in ("StringLower", "StringUpper"))
        yield from (Case("StringLength", words, unit=unit) for unit in ("BYTE", "UTF8_CHAR"))
        yield from (Case("EncodeBase64", words, pad=pad) for pad in (False, True))
    yield from (Case(op, WORDS[:-1], encoding="utf-8") for op in ("StringLower", "StringUpper"))
    yield from (Case("DecodeBase64", text) for text in ("", "YQ", "YQ==", "YQ=", "YWI=", "Y", "-_-_", "+/+/", "YQ==YQ"))
    for unit, position, count in product(("BYTE", "UTF8_CHAR"), (0, 2, 4, 5, -4, -5, 20), (0, 2, 9)):
        yield Case("Substr", texts("abcd", "日本😀x"), position, count, unit=unit)
    yield Case("Substr", WORDS[1:5].reshape(2, 2), [0, 1], [2, 3])
    yield from (Case("Substr", "日本😀x", 1, -1, unit=unit) for unit in ("BYTE", "UTF8_CHAR"))
    yield Case("Substr", "hello", [0, 1], [2, 3])
    yield Case("Substr", WORDS[1:3], [0, 1], 2)


def _joins(rng: np.random.Generator) -> Iterator[Case]:
    cube = np.array([b"%d" % number for number in range(12)], object).reshape(2, 3, 2)
    for parts in ([cube, "x", cube], ["a", "b"], [cube, cube[0]], [WORDS[:1], WORDS], [WORDS[:0], "a"]):
        yield Case("StringJoin", parts, separator="é")
    for axes, keep in product((0, -1, [0, 2], [2, 0], [1, 2, 0], np.zeros(0, np.int32), [0, 0], 3), (False, True)):
        yield Case("ReduceJoin", cube, axes, keep_dims=keep, separator="-")
    yield Case("ReduceJoin", cube[:, :0], 1)
    for ids in ([1, 1], [[0, 2, 0], [2, 2, 0]], [0, 3], [0, -1], [0]):
        yield Case("UnsortedSegmentJoin", sample(rng, (2, 3, 2), "string"), ids, 3, separator="-")
    for widths, pad, preserve in product(([1], [2, 3], [6]), (0, 1, -1), (False, True)):
        attrs = {"ngram_widths": widths, "pad_width": pad, "preserve_short_sequences": preserve}
        yield Case("StringNGrams", cube.ravel()[:5], [0, 4, 4, 5], separator="|", left_pad="<", right_pad=">", **attrs)
    floats = np.array([1 / 3, 1e-7, 6e4, np.nan, -np.inf, 2])
    shown = [cube, 'a"\n', WORDS, [True, False], np.zeros(0), np.arange(64).reshape(8, 8), np.int8([65])]
    shown += [floats.astype(dtype) for dtype in ("float16", "float32", "float64")]
    for value, summarize in product(shown, (3, 1, -1)):
        yield Case("StringFormat", [value, 7], template="{} and {}.", placeholder="{}", summarize=summarize)


def _splits() -> Iterator[Case]:
    for delimiter, skip in product(("", " ", ", ", "é"), (False, True)):
        yield Case("StringSplit", WORDS, delimiter, skip_empty=skip)
    for separator, limit in product(("", " ", ",,", "本"), (-1, 0, 1, 2)):
        yield Case("StringSplitV2", WORDS, separator, maxsplit=limit)
    yield from (Case(op, words, " ") for op in ("StringSplit", "StringSplitV2") for words in (WORDS[:0], "a"))


def _numbers(rng: np.random.Generator) -> Iterator[Case]:
    for text, dtype in product(NUMBERS, ("float32", "float64", "int32", "int64", "uint32")):
        yield Case("StringToNumber", text, out_type=dtype)
    floats = np.array([0, -1.5, 1e-5, 123456789, np.inf, np.nan], np.float32)
    others = [sample(rng, 3, dtype) for dtype in ("int8", "int64", "bool", "complex64", "float16", "bfloat16")]
    styles: list[dict[str, object]] = [{}, {"precision": 2}, {"scientific": True}, {"shortest": True}, {"width": 9}]
    styles += [{"width": 12, "fill": fill} for fill in "0-+ x"]
    for values, style in product((floats, texts("a", "bcd"), *others), styles):
        yield Case("AsString", values, **style)


def _hashes(rng: np.random.Generator) -> Iterator[Case]:
    data = texts(*(rng.bytes(length) for length in (*range(10), 16, 17, 33, 64, 65, 300)))
    for buckets in (7, 2**63 - 1):
        yield Case("StringToHashBucket", data, num_buckets=buckets)
        yield Case("StringToHashBucketFast", data, num_buckets=buckets)
        yield Case("StringToHashBucketStrong", data, num_buckets=buckets, key=[-5, 2**40])
    for rows in (WORDS, WORDS.reshape(2, 4), WORDS.reshape(8, 1), WORDS[:0], sample(rng, (2, 3, 2)), np.arange(3), 1):
        yield Case("Fingerprint", rows, "farmhash64")
    yield Case("Fingerprint", WORDS, "md5")
    own_rng = np.random.default_rng(64)
    for make in (own_rng.bytes, lambda length: b"\xff" * length):  # FarmHash has a path for each range of lengths.
        yield Case("Fingerprint", texts(*map(make, (*range(70), 127, 128, 129, 192, 193))), "farmhash64")


def _crosses() -> Iterator[Case]:
    indices, shape = np.array([[0, 0], [0, 1], [2, 0]]), np.array([3, 2])
    numbers, words, dense = np.array([-1, 2**40, 7]), WORDS[1:4], [WORDS[:6].reshape(3, 2), np.array([[1], [2], [-3]])]
    sparse = [indices, indices], [numbers, words], [shape, shape]
    for buckets in (0, 100):
        attrs = {"num_buckets": buckets, "hash_key": 956888297470}
        for hashed, dtype in ((False, "string"), (True, "int64")):
            inputs = (*sparse, dense) if hashed else ([indices], [words], [shape], dense[:1])
            yield Case("SparseCross", *inputs, hashed_output=hashed, out_type=dtype, internal_type=dtype, **attrs)
            types = {"out_values_type": dtype, "out_row_splits_type": "int64", "input_order": "DSRSD"}
            ragged = [words], [np.array([0, 1, 1, 3])]
            yield Case("RaggedCross", *ragged, *sparse, dense, hashed_output=hashed, **types, **attrs)
        for strong in (False, True):
            usable = dense[:1] if strong else dense  # TensorFlow aborts on a strong hash of dense integers.
            yield Case("SparseCrossHashed", *sparse, usable, np.int64(buckets), strong, np.array([3, 4]))
    yield Case("SparseCrossV2", *sparse, dense, "+")
    yield Case("SparseCrossV2", *sparse, [dense[0][:2]], "+")


def _unicode() -> Iterator[Case]:
    for errors, controls, data in product(("replace", "ignore", "strict"), (False, True), (WORDS, MALFORMED)):
        attrs = {"errors": errors, "replace_control_characters": controls, "replacement_char": 63}
        yield Case("UnicodeDecodeWithOffsets", data, input_encoding="UTF-8", **attrs)
        yield Case("UnicodeTranscode", data, input_encoding="utf8", output_encoding="UTF-16-BE", **attrs)
    for encoding in ("UTF-16-BE", "UTF-32-LE", "Shift_JIS"):
        yield Case("UnicodeDecodeWithOffsets", texts("a日本".encode(encoding)), input_encoding=encoding)
    yield Case("UnicodeDecode", WORDS.reshape(2, 4), input_encoding="UTF-8", Tsplits="int32")
    yield Case("UnicodeDecode", WORDS, input_encoding="no such")
    for errors, code in product(("replace", "ignore", "strict"), (0x1F600, -1, 0xD800, 0xFFFE, 0x110000)):
        for encoding in ("UTF-8", "UTF-32-BE"):
            yield Case("UnicodeEncode", [97, code, 233], [0, 2, 2, 3], errors=errors, output_encoding=encoding)
    yield Case("UnicodeEncode", [97], [0, 2], output_encoding="UTF-8")


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for group in (_elementwise(), _joins(rng), _splits(), _numbers(rng), _hashes(rng), _crosses(), _unicode()):
        yield from group
