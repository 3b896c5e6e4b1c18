import gzip
import io
import json
import pickle
import random

import numpy as np
import pytest
from google.protobuf import json_format, text_format

from graphtool import FileError, GraphError, load, proto, save
from graphtool.formats import limits
from graphtool.formats.op_lists import read_op_list
from graphtool.inspection.summary import summarize
from tests.fuzzing import rounds
from tests.stored_models import MODELS

TEXT = 'node {\n  name: "é"\n  op: "NoOp"\n}\nnode {\n  name: "b"\n  op: "NoOp"\n  input: "^é"\n}\n'
GRAPH = text_format.Parse(TEXT, proto.GraphDef())
META = proto.MetaGraphDef(graph_def=GRAPH)
KINDS = {"graphdef": GRAPH, "metagraph": META, "savedmodel": proto.SavedModel(meta_graphs=[META])}
ENCODERS = {
    "binary": lambda message: message.SerializeToString(),
    "text": lambda message: text_format.MessageToString(message).encode(),
    "json": lambda message: json_format.MessageToJson(message).encode(),
}
OPS = text_format.Parse('op { name: "Acme" input_arg { name: "x" type: DT_FLOAT } }', proto.OpList())


@pytest.fixture
def written(tmp_path):
    def write(content, name="model.pb"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", ["saved_model.pb", "a.pbtxt", "a.meta", "a"])
@pytest.mark.parametrize("encoding", ENCODERS)
@pytest.mark.parametrize("format", KINDS)
def test_content_decides_whatever_the_name(written, format, encoding, name):
    graph = load(written(ENCODERS[encoding](KINDS[format]), name))
    assert (graph.origin.format, graph.origin.encoding, graph.as_graph_def()) == (format, encoding, GRAPH)


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "text", [f"\n# é\n{TEXT}# end", json_format.MessageToJson(GRAPH, ensure_ascii=False)], ids=["text", "json"]
)
def test_text_as_editors_save_it(written, text, newline, codec):
    assert load(written(text.replace("\n", newline).encode(codec))).as_graph_def() == GRAPH


@pytest.mark.parametrize("length", [9, 10, 13, 32, 35, 60, 91, 123])
def test_binary_that_starts_like_text(written, length):
    node = proto.NodeDef(name="n" * (length - 5), op="A")
    assert load(written(proto.GraphDef(node=[node]).SerializeToString())).origin.encoding == "binary"


@pytest.mark.parametrize("text", ["versions { producer: 9 }", "library { function { signature { name: 'f' } } }"])
def test_a_graph_without_nodes(written, text):
    message = text_format.Parse(text, proto.GraphDef())
    assert load(written(message.SerializeToString())).as_graph_def() == message


@pytest.mark.parametrize("encoding", ENCODERS)
def test_standard_input(cli, encoding):
    assert json.loads(cli("inspect", "-", "--json", stdin=ENCODERS[encoding](META)).stdout)["nodes"] == 2
    assert "standard input: the file is empty" in cli("inspect", "-", stdin=b"", status=2).stderr


def test_json_as_pythons_own_module_writes_it(written):
    document = {"node": [{"name": "a", "attr": {"limit": {"f": float("-inf")}}}]}
    assert load(written(json.dumps(document).encode()))["a"].attrs["limit"] == float("-inf")


def test_json_that_repeats_a_key_is_refused(written):
    with pytest.raises(FileError, match="the key 'node' more than once"):
        load(written(b'{"node": [{"name": "a"}], "node": [{"name": "b"}]}'))


def tagged(*tag_sets):
    entries = [
        {"meta_info_def": {"tags": tags.split(",")}, "graph_def": {"node": [{"name": tags, "op": "NoOp"}]}}
        for tags in tag_sets
    ]
    return proto.SavedModel(saved_model_schema_version=1, meta_graphs=entries).SerializeToString()


@pytest.mark.parametrize(
    ("available", "wanted", "chosen"),
    [
        (["train"], None, "train"),
        (["train", "serve,gpu", "serve"], None, "serve"),
        (["train", "serve,gpu"], None, "serve,gpu"),
        (["serve", "serve,gpu"], "gpu,serve", "serve,gpu"),
    ],
)
def test_tags(written, available, wanted, chosen):
    assert list(load(written(tagged(*available), "saved_model.pb").parent, wanted).names) == [chosen]


@pytest.mark.parametrize("wanted", [None, "gpu"])
def test_tags_that_choose_nothing_list_the_choices(written, wanted):
    with pytest.raises(GraphError, match="'train' or 'eval'"):
        load(written(tagged("train", "eval")), wanted)


def npy():
    np.save(buffer := io.BytesIO(), [1])
    return buffer.getvalue()


FOREIGN = {
    "LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "git lfs pull": "version https://git-lfs.github.com/spec/v1\r\n".encode("utf-8-sig"),
    "HTML": b"\n\n\n<!DOCTYPE html>\n<html>",
    "web page": b'<meta charset="utf-8"><title>\xe9</title>',
    "XML": b'<?xml version="1.0"?><Error/>',
    "404: Not Found": b"404: Not Found",
    "Lite": b"\x1c\0\0\0TFL3" + bytes(20),
    "ONNX": b"\x08\x07\x12\x07tf2onnx\x3a\x02\x12\x00\x42\x02\x10\x0d",
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(20),
    "Zstandard": b"\x28\xb5\x2f\xfd" + bytes(20),
    "gzip": gzip.compress(gzip.compress(TEXT.encode())),
    "NumPy": npy(),
    "pickle": pickle.dumps({}),
    "safetensors": b'\x08\0\0\0\0\0\0\0{"a":{}}',
    "checkpoint list": (MODELS / "ref/model.index").read_bytes(),
    "state file": (MODELS / "ref/checkpoint").read_bytes(),
    "label map": b"# Pets\nitem { id: 1 }",
    "OpList": OPS.SerializeToString(),
    "layers model": b'{"modelTopology": {"class_name": "Sequential"}, "weightsManifest": []}',
    "weights manifest": b'[{"paths": [], "weights": []}]',
    "Keras model's configuration": b'{"class_name": "Sequential"}',
    "is empty": b"",
    "white space": b" \n# nothing\n",
    "zero bytes": bytes(4096),
    "cut short": GRAPH.SerializeToString()[:-3],
    "truncated": (MODELS / "flow/saved_model.pb").read_bytes()[:5000],
    "not a TensorFlow graph": random.Random(0).randbytes(500),
}


@pytest.mark.parametrize("says", FOREIGN)
def test_a_foreign_file_is_named_for_what_it_is(written, says):
    with pytest.raises(FileError) as caught:
        load(path := written(FOREIGN[says]))
    assert says in str(caught.value).removeprefix(str(path))
    assert caught.value.diagnostics[0].location.file == str(path)


@pytest.mark.parametrize(("name", "says"), [("modle.pb", "did you mean 'model.pb'"), ("", "name one of the files")])
def test_a_wrong_path_leads_to_the_right_one(written, name, says):
    with pytest.raises(FileError, match=says):
        load(written(TEXT.encode()).parent / name)


def test_a_file_past_the_limit(cli, written, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10)
    assert "too-large" in cli("inspect", written(TEXT.encode()), status=2).stderr
    assert "too-large" in cli("inspect", "-", stdin=TEXT, status=2).stderr


@pytest.mark.parametrize("encoding", ENCODERS)
def test_op_lists(written, encoding):
    assert read_op_list(written(ENCODERS[encoding](OPS))) == OPS
    with pytest.raises(FileError):
        read_op_list(written(ENCODERS[encoding](GRAPH)))


@pytest.mark.parametrize("suffix", ["pb", "pbtxt", "json", "meta"])
def test_mutated_bytes_give_a_graph_or_a_refusal(tmp_path, written, suffix):
    source = load(MODELS.parents[1] / "samples/models/preprocess.pbtxt")
    save(source, tmp_path / f"original.{suffix}")
    original, outcomes = (tmp_path / f"original.{suffix}").read_bytes(), set()
    for seed in rounds(100):
        chance, data = random.Random(seed), bytearray(original)
        position = chance.randrange(len(data))
        data[position : position + chance.choice([0, 1, 1, 1, 9, len(data)])] = chance.randbytes(chance.randrange(2))
        try:
            graph = load(written(data))
            json.dumps(summarize(graph), allow_nan=False)
            save(graph, tmp_path / f"again.{suffix}")
            outcomes.add("read")
        except FileError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_a_chunked_saved_model_is_named(tmp_path):
    (tmp_path / "saved_model.cpb").write_bytes(b"chunks")
    with pytest.raises(FileError, match="chunked format"):
        load(tmp_path)
