from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from graphtool.diagnostics import OpError
from graphtool.ops.families.lookup.tables import StaticTable
from graphtool.ops.families.lookup.text_files import initialize_from_file
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import as_array, boxed

WORD_TO_LINE = {"key_index": -2, "value_index": -1, "vocab_size": -1, "delimiter": "\t", "offset": 0}


def loaded(path, allowed_path=lambda name: Path(name.decode()), **attrs):
    table = StaticTable("words", dtypes.string, dtypes.int64)
    context = SimpleNamespace(allowed_path=allowed_path)
    initialize_from_file(boxed(table), as_array(str(path)), **WORD_TO_LINE | attrs, context=context)
    return table.find(as_array(["a", "b c", "é"]), np.array(-1)).tolist()


@pytest.mark.parametrize(
    ("content", "attrs", "found"),
    [
        ("a\nb c\né\n", {}, [0, 1, 2]),
        ("a\r\nb c\r\né", {}, [0, 1, 2]),
        ("a\nb c\né\n\n", {"vocab_size": 2, "offset": 5}, [5, 6, -1]),
        ("7,é\n8,a,x\n", {"key_index": 1, "value_index": 0, "delimiter": ","}, [8, -1, 7]),
    ],
)
def test_lines_or_columns_become_entries(tmp_path, content, attrs, found):
    (tmp_path / "words").write_bytes(content.encode())
    assert loaded(tmp_path / "words", **attrs) == found


@pytest.mark.parametrize(
    ("content", "attrs", "cause"),
    [
        ("a\n\nb\n", {}, "line 2 is empty"),
        ("a\n", {"vocab_size": 2}, "only 1 lines"),
        ("a\na\n", {}, "same key"),
        ("a\t1\nb\n", {"value_index": 1}, "line 2 has 1 columns"),
        ("a\tone\n", {"value_index": 1}, "could not convert"),
        (None, {}, "No such file"),
    ],
)
def test_a_bad_vocabulary_is_named_with_the_cause(tmp_path, content, attrs, cause):
    if content:
        (tmp_path / "words").write_text(content)
    with pytest.raises(OpError, match=f"words.*{cause}"):
        loaded(tmp_path / "words", **attrs)


def test_only_an_allowed_file_is_read(tmp_path):
    def refuse(_name):
        raise OpError("not allowed")

    (tmp_path / "words").write_text("a\n")
    with pytest.raises(OpError, match="not allowed"):
        loaded(tmp_path / "words", refuse)
