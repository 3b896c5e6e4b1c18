import zlib

import pytest

from graphtool.diagnostics import OpError
from graphtool.ops.families.parsing.binary import decode_compressed
from graphtool.tensors.arrays import as_array
from graphtool.tensors.limits import tensor_limit


def test_the_limit_covers_all_inflated_strings_together():
    packed = zlib.compress(bytes(600))
    with tensor_limit(1000):
        assert decode_compressed(as_array([packed]), compression_type="ZLIB").tolist() == [bytes(600)]
        with pytest.raises(OpError) as refusal:
            decode_compressed(as_array([packed, packed]), compression_type="ZLIB")
    assert refusal.value.code == "tensor-too-large"
