"""Any TensorProto decodes to what it declares, or is refused."""

import random

from graphtool import GraphError, proto, tensor_limit
from graphtool.tensors.codec import decode_tensor
from tests.fuzzing import rounds

SIZES = [-2, -1, 0, 1, 1, 2, 2, 3, 3, 4, 2**31, 2**62]
FLOATS = [0.0, -1.5, 3e38, float("nan"), float("inf")]
INTEGERS = [0, 1, -1, 255, 65536, 2**31 - 1]
VALUES = {
    **dict.fromkeys(["float_val", "double_val", "scomplex_val", "dcomplex_val"], FLOATS),
    **dict.fromkeys(["half_val", "int_val", "int64_val"], INTEGERS),
    "uint32_val": [0, 2**32 - 1],
    "uint64_val": [0, 2**64 - 1],
    "bool_val": [True, False],
    "string_val": [b"", b"\0", b"\xff"],
    "resource_handle_val": [{}],
    "variant_val": [{}],
}


def any_tensor(chance):
    fields = {name: chance.choices(values, k=chance.randrange(5)) for name, values in VALUES.items()}
    content = bytes(chance.choices([0, 1, 2, 0x80, 0xFF], k=chance.choice([0, 0, 0, 1, 2, 3, 4, 8, 16])))
    sizes = chance.choices(SIZES, k=chance.randrange(3)) if chance.random() < 0.95 else [1] * 300
    shape = {"dim": [{"size": size} for size in sizes], "unknown_rank": chance.random() < 0.05}
    dtype = chance.randrange(36) + 100 * (chance.random() < 0.05)
    return proto.TensorProto(dtype=dtype, tensor_shape=shape, tensor_content=content, float8_val=content, **fields)


def test_any_tensor():
    outcomes = set()
    for seed in rounds(1500):
        tensor = any_tensor(random.Random(seed))
        try:
            with tensor_limit(2**20):
                assert decode_tensor(tensor).shape == tuple(dim.size for dim in tensor.tensor_shape.dim), seed
            outcomes.add("read")
        except GraphError as error:
            outcomes.add(error.code)
    assert outcomes == {"read", "bad-constant", "tensor-too-large"}
