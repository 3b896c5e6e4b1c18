import re

import pytest

from graphtool import load, proto
from graphtool.graph.graph import Graph
from graphtool.model.writing.saver import add_saver, remove_savers
from graphtool.opdefs.registry import bundled_ops
from graphtool.ops.traits import OUTSIDE_EFFECTS
from tests.builders import add, constant
from tests.validate.models import RECORDED, X, call, codes, dense, function, joined, signature, with_meta

OPS = bundled_ops("current") | bundled_ops("retired")
LOOKS_LIKE_IO = re.compile(r"file|path|_dir|logdir|directory|address|url|_uri|host$|server|token$|topic|endpoint")


def test_every_op_that_takes_a_path_or_an_address_is_classified():
    candidates = {
        name
        for name, op in OPS.items()
        for part in (*op.input_arg, *op.attr)
        if LOOKS_LIKE_IO.search(part.name) and part.type in (7, "string", "list(string)")
    }
    assert len(candidates) > 50
    assert not candidates - OUTSIDE_EFFECTS.keys()


def with_text():
    graph = dense()
    constant(graph, "text", "text")
    constant(graph, "nothing", "")
    return graph


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "expected"),
    [
        ("WriteFile", ["text", "text"], {}, ["file-op?"]),
        ("MatchingFiles", ["text"], {}, ["file-op?"]),
        ("PrintV2", ["text"], {}, []),
        ("PrintV2", ["text"], {"output_stream": "file://log.txt"}, ["file-op?"]),
        ("DebugIdentity", ["x"], {}, []),
        ("DebugIdentity", ["x"], {"debug_urls": ["file://dump"]}, ["file-op?"]),
        ("RpcServer", ["text"], {}, ["network-op?"]),
        ("PyFunc", [], {"token": "pyfunc_0", "Tin": [], "Tout": []}, ["python-op?"]),
    ],
)
def test_ops_that_reach_outside(op, inputs, attrs, expected):
    graph = with_text()
    add(graph, "effect", op, *inputs, **attrs)
    assert codes(graph) == expected
    assert codes(graph, allow_ops=[op]) == []


def test_functions_are_searched_too():
    body = "node_def { name: 'n' op: 'WholeFileReaderV2' }"
    assert codes(joined(X, call("y", "f"), function("f", body))) == ["file-op?"]


@pytest.mark.parametrize("model", ["lookup", "flow", "ref/model.meta", "resource/model.meta", "functional/model.meta"])
def test_ordinary_savers_and_assets_pass(model):
    assert "file-op?" not in codes(load(RECORDED / model))


def test_the_saver_that_we_write_passes_without_signatures():
    graph = load(RECORDED / "resource/model.meta")
    remove_savers(graph)
    add_saver(graph, [], proto.TrackableObjectGraph())
    graph.meta.ClearField("signature_def")
    assert "file-op?" not in codes(graph)
    graph.meta = None
    assert "file-op?" not in codes(graph)


@pytest.mark.parametrize("meta", [None, signature(outputs="z:0")])
def test_a_save_that_an_output_triggers_is_no_ordinary_saver(meta):
    graph = with_text()
    constant(graph, "names", ["w"])
    add(graph, "save", "SaveV2", "text", "names", "names", "w", dtypes=["float32"])
    add(graph, "z", "Identity", "y")
    if meta:
        with_meta(graph, meta)
    assert codes(graph) == []
    graph.update_node(graph["z"], control_inputs=[graph["save"]])
    assert codes(graph) == ["file-op?"]


def test_only_a_path_that_comes_from_an_asset_passes():
    graph = with_meta(with_text(), "asset_file_def { tensor_info { name: 'text:0' } filename: 'words.txt' }")
    add(graph, "words", "ReadFile", add(graph, "path", "Identity", "text").name)
    assert codes(graph) == []
    add(graph, "other", "ReadFile", "nothing")
    assert codes(graph) == ["file-op?"]


def test_an_asset_does_not_excuse_writing():
    graph = with_meta(Graph(), "asset_file_def { tensor_info { name: 'path:0' } filename: 'words.txt' }")
    add(graph, "write", "WriteFile", constant(graph, "path", "words.txt").name, "path")
    assert codes(graph) == ["file-op?"]
