"""Splitting strings into a sparse tensor of tokens."""

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.indices import counting
from graphtool.export.rules.sparse._rows import index_matrix, length_of, longest, row_lengths, rows_and_columns
from graphtool.export.rules.strings.elementwise import as_text
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes

_WHITE_SPACE = " \t\n\v\f\r"  # ONNX Runtime's own idea of it is the blank alone.


def _split(b: Translator, tokens: Tensor, owners: Tensor, separator: str, limit: int | None) -> tuple[Tensor, Tensor]:
    """Split each token further, and return the parts and the text that each is from. An empty token stays one."""
    padded, counts = b.ops("StringSplit", tokens, count=2, delimiter=separator, maxsplit=limit)
    blanks = b.op("Expand", b.constant(b"", dtypes.string), b.vector(length_of(b, tokens), 1))
    rows, columns = rows_and_columns(b, b.op("Max", counts.with_dims((None,)), 1))
    parts = b.op("GatherND", b.op("Concat", padded, blanks, axis=1), index_matrix(b, rows, columns))
    return parts.with_dims((None,)), b.op("Gather", owners, rows).with_dims((None,))


def _sparse_tokens(
    b: Translator, texts: Tensor, separators: list[str], *, drops: str = "", limit: int | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`drops` names what is left out if it is empty: "texts", "tokens" or nothing."""
    count = length_of(b, texts)
    tokens, owners = texts, counting(b, count)
    for separator in separators:
        tokens, owners = _split(b, tokens, owners, separator, limit)
    if drops:
        judged = tokens if drops == "tokens" else b.op("Gather", texts, owners)
        is_kept = ~judged.equals(b"")
        tokens, owners = (b.op("Compress", each, is_kept, axis=0).with_dims((None,)) for each in (tokens, owners))
    lengths = row_lengths(b, owners, count)
    return index_matrix(b, *rows_and_columns(b, lengths)), tokens, b.vector(count, longest(b, lengths))


@onnx_rule("StringSplit")
def split_at_bytes(b: Translator, texts: Tensor, delimiter: Tensor, *, skip_empty: bool) -> tuple[Tensor, ...]:
    delimiters = delimiter.known_value("delimiter").item()
    if not delimiters or not delimiters.isascii():
        raise Refusal("it would cut characters into bytes, and ONNX's strings are UTF-8 text")
    return _sparse_tokens(b, texts, sorted(set(delimiters.decode())), drops="tokens" if skip_empty else "texts")


@onnx_rule("StringSplitV2")
def split_at_separator(b: Translator, texts: Tensor, sep: Tensor, *, maxsplit: int) -> tuple[Tensor, ...]:
    separator = as_text(sep.known_value("separator").item(), "separator")
    if not maxsplit:
        return _sparse_tokens(b, texts, [])
    if separator:
        return _sparse_tokens(b, texts, [separator], limit=maxsplit if maxsplit > 0 else None)
    if maxsplit > 0:
        raise Refusal("ONNX cannot stop after a number of splits at white space")
    return _sparse_tokens(b, texts, list(_WHITE_SPACE), drops="tokens")
