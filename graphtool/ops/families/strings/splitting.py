"""Ops that split strings into a sparse tensor of tokens."""

from collections.abc import Callable, Sequence, Sized
from itertools import chain

import numpy as np

from graphtool.ops.facts import Fact
from graphtool.ops.families.strings.elementwise import strings
from graphtool.ops.operands import scalar_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, with_rank


def sparse_layout(rows: Sequence[Sized]) -> tuple[Array, Array]:
    """Return the indices and dense shape of a sparse matrix that has these rows, each starting at column 0."""
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    row_of = np.repeat(np.arange(len(rows)), lengths)
    column_of = np.arange(len(row_of)) - (lengths.cumsum() - lengths)[row_of]
    return np.stack([row_of, column_of], axis=1), np.array([len(rows), lengths.max(initial=0)])


def _sparse_tokens(tokens: Callable[[bytes], list[bytes]], texts: Array) -> tuple[Array, Array, Array]:
    with_rank(texts.shape, 1, "the input")
    rows = list(map(tokens, texts.tolist()))
    indices, shape = sparse_layout(rows)
    return indices, strings(chain.from_iterable(rows)), shape


@kernel("StringSplit")
def split_at_bytes(texts: Array, delimiter: Array, *, skip_empty: bool) -> tuple[Array, Array, Array]:
    """Each byte of the delimiter splits. Without any, each byte of the text is a token."""
    delimiters = scalar_of(delimiter, "the delimiter")
    unify = bytes.maketrans(delimiters, delimiters[:1] * len(delimiters))

    def tokens(text: bytes) -> list[bytes]:
        if not delimiters or not text:
            return [text[at : at + 1] for at in range(len(text))]
        return [token for token in text.translate(unify).split(delimiters[:1]) if token or not skip_empty]

    return _sparse_tokens(tokens, texts)


@kernel("StringSplitV2")
def split_at_separator(texts: Array, sep: Array, *, maxsplit: int) -> tuple[Array, Array, Array]:
    """Unlike in Python, the last allowed split always leaves a remainder, and a `maxsplit` of 0 strips nothing."""
    separator = scalar_of(sep, "the separator")

    def tokens(text: bytes) -> list[bytes]:
        if separator or not maxsplit:
            return text.split(separator, maxsplit) if maxsplit else [text]
        words = text.split(None, maxsplit)
        return [*words, b""] if len(words) == maxsplit else words

    return _sparse_tokens(tokens, texts)


@shape_rule("StringSplit", "StringSplitV2")
def split_shape(texts: Fact, separator: Fact) -> tuple[Shape, Shape, Shape]:
    with_rank(texts.dims, 1, "the input")
    with_rank(separator.dims, 0, "the separator")
    return (None, 2), (None,), (2,)
