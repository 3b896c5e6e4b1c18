import copy
import pickle
import random
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from graphtool import Graph, load, proto, save
from graphtool.diagnostics import FileError, OpError
from graphtool.graph.wire import encode_graph
from graphtool.opdefs.attrs import WeightsAttr
from graphtool.proto.fields import delimited
from graphtool.rewrite.constants import constant_attrs
from graphtool.tensors import dtypes
from graphtool.tensors.codec import encode_tensor

ARRAYS = {
    "a": np.arange(5000, dtype=np.float32).reshape(50, 100),
    "bb": np.arange(20001, dtype=np.uint8),
    "ccc": np.arange(3000, dtype=np.complex128),
    "small": np.arange(4, dtype=np.int32),
    "dddd": np.arange(20000) % 3 == 0,
}


def model(arrays=ARRAYS):
    graph = Graph()
    for name, array in arrays.items():
        tensor = encode_tensor(array)
        graph.add_node(name, "Const", attrs={"dtype": tensor.dtype, "value": tensor, "z": 1}, device="/cpu:0")
    return graph


def assert_holds_arrays(graph):
    for name, array in ARRAYS.items():
        stored = graph[name].attrs["value"].array
        np.testing.assert_array_equal(stored, array, strict=True)
        assert stored.flags.aligned
        assert not stored.flags.writeable


@pytest.mark.parametrize("name", ["m.pb", "m.meta", "folder"])
def test_weights_are_aligned_views_and_are_written_as_they_came(tmp_path, name):
    save(model(), tmp_path / name)
    graph = load(tmp_path / name)
    assert_holds_arrays(graph)
    value = graph["a"].attrs["value"]
    assert np.shares_memory(value.array, np.frombuffer(value.content))
    assert value.proto == encode_tensor(ARRAYS["a"])
    with pytest.raises(ValueError, match="WRITEABLE"):
        value.array.setflags(write=True)
    assert encode_graph(graph) == encode_graph(model())


def test_loading_using_and_saving_hold_the_weights_once(tmp_path):
    array = np.ones(1 << 21, np.float32)
    save(model({"a": array}), tmp_path / "m.pb")
    load(tmp_path / "m.pb")  # For the imports.
    tracemalloc.start()
    try:
        graph = load(tmp_path / "m.pb").clone()
        assert graph["a"].attrs["value"].array.all()
        save(graph, tmp_path / "m.pb")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * array.nbytes


def test_a_graph_outlives_its_file_and_pickles(tmp_path):
    save(model(), tmp_path / "m.pb")
    graph = load(tmp_path / "m.pb")
    (tmp_path / "m.pb").write_bytes(b"")
    for each in (graph, copy.deepcopy(graph), pickle.loads(pickle.dumps(graph))):
        assert_holds_arrays(each)


def test_a_made_constant_is_its_own_copy_and_is_written_as_a_message_would_be():
    for array in ARRAYS.values():
        given = array[::-1].copy()
        attrs = constant_attrs(given[::-1], dtypes.as_dtype(array.dtype))
        given.fill(0)
        plain = model({"a": array})["a"].attrs
        assert isinstance(attrs.entries["value"], WeightsAttr) == (array.size > 4)
        assert attrs.encoded() == plain.without("z").encoded()


def with_tensor(encoded):
    entry = [*delimited(1, [b"value"]), *delimited(2, delimited(8, [encoded]))]
    return b"".join(delimited(1, [proto.NodeDef(name="a", op="Const").SerializeToString(), *delimited(5, entry)]))


WHOLE = encode_tensor(ARRAYS["a"]).SerializeToString()


@pytest.mark.parametrize(
    "encoded",
    [WHOLE + b"\xf8\x07\x01", b"\xf8\x07\x01" + WHOLE, WHOLE + b"\x08\x03", WHOLE + WHOLE, b"\x22\x01x" + WHOLE],
    ids=["unknown after", "unknown before", "second dtype", "twice", "second content"],
)
def test_an_unusual_encoding_means_what_it_does_to_protobuf(tmp_path, encoded):
    (tmp_path / "m.pb").write_bytes(with_tensor(encoded))
    assert load(tmp_path / "m.pb")["a"].attrs["value"].proto == proto.TensorProto.FromString(encoded)


def test_content_of_the_wrong_size_fails_when_it_is_used(tmp_path):
    tensor = encode_tensor(ARRAYS["a"])
    tensor.tensor_content += b"x"
    (tmp_path / "m.pb").write_bytes(with_tensor(tensor.SerializeToString()))
    with pytest.raises(OpError, match="it holds 20,001 bytes"):
        load(tmp_path / "m.pb")["a"].attrs["value"].check()


def test_damage_has_the_outcome_that_it_has_when_protobuf_reads_all(tmp_path, monkeypatch):
    def outcome(path: Path):
        try:
            return encode_graph(load(path))
        except FileError as error:
            return str(error)

    whole, rng, path = encode_graph(model()), random.Random(0), tmp_path / "m.pb"
    headers = [at + step for at in range(len(whole)) if whole.startswith(b"Const", at) for step in range(-10, 70)]
    for _ in range(300):
        at = rng.choice(headers)
        path.write_bytes(whole[:at] + rng.choice([b"", rng.randbytes(1) + whole[at + 1 :]]))
        lifted = outcome(path)
        with monkeypatch.context() as patch:
            patch.setattr("graphtool.formats.reading._may_have_weights", lambda *_: False)
            assert lifted == outcome(path)
