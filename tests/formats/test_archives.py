"""Models in archives and compressed files, packed as people pack them, and archives that must be refused."""

import bz2
import gzip
import io
import json
import lzma
import os
import random
import shutil
import signal
import stat
import subprocess
import sys
import tarfile
import tempfile
import zipfile

import pytest

import graphtool
from graphtool import FileError, GraphToolError, Session, load, save, unpacking
from graphtool.system import archives
from graphtool.validate import validate
from tests.fuzzing import rounds
from tests.stored_models import MODELS, assert_answers

SAMPLES = MODELS.parents[1] / "samples" / "models"
DIGITS = (SAMPLES / "digits.pb").read_bytes()
APPLE_DOUBLE = b"\0\5\x16\7\0\2\0\0Mac OS X"


@pytest.fixture(autouse=True)
def temporary(tmp_path_factory, monkeypatch):
    """The folder for temporary files, which each test must leave empty."""
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    with unpacking():
        yield folder
    assert not list(folder.iterdir())


def files_of(folder, prefix=""):
    files = (file for file in sorted(folder.rglob("*")) if file.is_file())
    return {prefix + file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def zipped(members):
    """A member that is a string is a link."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            info = zipfile.ZipInfo(name)
            info.external_attr = (stat.S_IFLNK if isinstance(content, str) else stat.S_IFREG) << 16
            archive.writestr(info, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(members, link=tarfile.SYMTYPE):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = link, content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def tgz(members):
    return gzip.compress(tarred(members), mtime=0)


@pytest.fixture
def written(tmp_path):
    def write(content, name="pack"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


def assert_runs(name, path):
    graph = load(path)
    assert_answers(name, graph, Session(graph).run)


both_kinds = pytest.mark.parametrize("pack", [zipped, tgz])
ZOO = {
    "zoo/frozen_inference_graph.pb": DIGITS,
    "zoo/pipeline.config": b"model { }",
    "zoo/labels.pbtxt": b"item { id: 1 }",
    "zoo/eval.pbtxt": (SAMPLES / "product.pbtxt").read_bytes(),
    **files_of(MODELS / "ref", "zoo/"),
    **files_of(MODELS / "lookup", "zoo/saved_model/"),
}


@pytest.mark.parametrize("pack", [zipped, tarred, tgz, lambda members: lzma.compress(tarred(members))])
@pytest.mark.parametrize("top", ["", "./", "export/1/"])
def test_a_saved_model_keeps_its_variables_and_assets(written, pack, top):
    assert_runs("lookup", written(pack(files_of(MODELS / "lookup", top))))


@both_kinds
def test_what_macos_adds_is_passed_over(written, pack):
    litter = ["__MACOSX/m/._saved_model.pb", "m/._saved_model.pb", "._m.pb", "m/assets/._x", "m/.DS_Store"]
    path = written(pack(files_of(MODELS / "lookup", "m/") | dict.fromkeys(litter, APPLE_DOUBLE)))
    save(load(path), path.with_name("copy"))
    assert not list(path.with_name("copy").rglob(".*"))
    assert_runs("lookup", path.with_name("copy"))


def test_a_zip_with_backslashes(written):
    members = {name.replace("/", "\\"): data for name, data in files_of(MODELS / "lookup", "m/").items()}
    assert_runs("lookup", written(zipped({"m\\": b"", **members})))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("name", ["digits.pb", "product.pbtxt"])
def test_a_compressed_graph(written, compress, name):
    assert load(written(compress((SAMPLES / name).read_bytes()))).as_graph_def() == load(SAMPLES / name).as_graph_def()


def test_a_compressed_meta_file_finds_its_checkpoint(tmp_path):
    folder = shutil.copytree(MODELS / "ref", tmp_path / "ref")
    (folder / "model.meta.gz").write_bytes(gzip.compress((folder / "model.meta").read_bytes()))
    assert_runs("ref", folder / "model.meta.gz")


@both_kinds
def test_standard_input(cli, pack):
    summary = json.loads(cli("inspect", "-", "--json", stdin=pack(files_of(MODELS / "lookup"))).stdout)
    assert (summary["format"], summary["packed"]) == ("savedmodel", "standard input")


@pytest.mark.parametrize(
    ("without", "chosen"),
    [
        ((), "saved_model"),
        (("saved_model",), "frozen_inference_graph.pb"),
        (("saved_model", "frozen"), "model.meta"),
    ],
)
def test_of_a_zoos_forms_the_most_useful_is_taken(cli, written, without, chosen):
    written(tgz({name: data for name, data in ZOO.items() if not name[4:].startswith(without)}), "zoo.tgz")
    first, second, *_ = cli("inspect", "zoo.tgz", "--all").stdout.splitlines()
    assert first.startswith(os.path.normpath(f"zoo.tgz/zoo/{chosen}") + ":")
    assert "eval.pbtxt" in second and "labels" not in second


def test_a_path_into_the_archive_picks_a_form(written):
    path = written(tgz(ZOO))
    assert_runs("ref", path / "zoo/model.meta")
    assert len(load(path / "zoo/frozen_inference_graph.pb")) == len(load(SAMPLES / "digits.pb"))
    with pytest.raises(FileError, match=r"did you mean 'model\.meta'"):
        load(path / "zoo/model.mta")
    with pytest.raises(FileError, match="outside the archive"):
        load(path / "../pack")


@pytest.mark.parametrize(
    "members",
    [
        {"a.pb": DIGITS, "b.pb": DIGITS},
        {"a_frozen.pb": DIGITS, "b_frozen.pb": DIGITS},
        {"a/frozen.pb": DIGITS, **files_of(MODELS / "ref", "b/")},
        {"frozen.pb": DIGITS, **files_of(MODELS / "lookup", "other/")},
        files_of(MODELS / "lookup", "m/1/") | files_of(MODELS / "flow", "m/2/"),
    ],
)
def test_several_models_are_listed_by_paths_that_work(cli, written, members):
    written(zipped(members), "all.zip")
    message = cli("inspect", "all.zip", status=2).stderr
    assert "[several-models]: all.zip: the archive holds 2 models" in message
    first, second = message.split("'")[1::2]
    cli("inspect", first)
    cli("inspect", second)


@pytest.mark.parametrize(
    ("members", "says"),
    [
        ({}, "is empty"),
        ({"a.txt": b"a", "b.csv": b"b"}, "it holds 'a.txt', 'b.csv'"),
        ({"config.json": b"{}", "model.weights.h5": b""}, "Keras model"),
        ({"model/data.pkl": b"", "model/version": b"3"}, "PyTorch"),
        ({"m.tflite": b"\x1c\0\0\0TFL3" + bytes(20)}, "m.tflite: this is a TensorFlow Lite model"),
        ({"inner.zip": zipped({"a.pb": DIGITS})}, "inner.zip: this is a zip archive"),
        (files_of(MODELS / "sharded"), "checkpoint list"),
    ],
)
def test_an_archive_without_a_graph_says_what_it_holds(written, members, says):
    with pytest.raises(FileError) as caught:
        load(written(zipped(members)))
    assert says in str(caught.value)


def test_checkpoint_commands_take_an_archive(cli, written):
    written(tgz(files_of(MODELS / "ref", "run/")), "one.tgz")
    written(tgz(ZOO), "zoo.tgz")
    listed = cli("checkpoint", "list", MODELS / "ref").stdout
    for name, prefix in (("one.tgz", "one.tgz/run/model"), ("zoo.tgz/zoo/model", "zoo.tgz/zoo/model")):
        shown = cli("checkpoint", "list", name).stdout
        assert shown == listed.replace(str(MODELS / "ref" / "model"), os.path.normpath(prefix))
    assert "2 checkpoints" in cli("checkpoint", "list", "zoo.tgz", status=2).stderr


def test_a_state_file_does_not_lead_out(written):
    state = f"model_checkpoint_path: {json.dumps(str(MODELS / 'ref' / 'model'))}".encode()
    with pytest.raises(FileError, match="which is not there"):
        graphtool.list_variables(written(zipped({"checkpoint": state})))


@both_kinds
@pytest.mark.parametrize(
    "member",
    [
        {"../out.pb": DIGITS},
        {"a/../../out.pb": DIGITS},
        {"..\\out.pb": DIGITS},
        {"/out.pb": DIGITS},
        {"C:/out.pb": DIGITS},
        {"link": "../..", "link/out.pb": DIGITS},
        {"model.pb": str(SAMPLES / "digits.pb")},
    ],
)
def test_no_name_or_link_leaves_the_archive(written, pack, member):
    with pytest.raises(FileError) as caught:
        load(written(pack(member)))
    assert caught.value.code == "unsafe-path"


@pytest.mark.parametrize(
    "content",
    [
        zipped({"m/model.pb": "../latest", "latest": "blobs/1", "blobs/1": DIGITS, "loop": "loop", "folder": "m"}),
        tarred({"m/model.pb": "../blobs/1", "blobs/1": DIGITS}),
        tarred({"blobs/1": DIGITS, "m/model.pb": "blobs/1"}, tarfile.LNKTYPE),
    ],
    ids=["zip", "symbolic", "hard"],
)
def test_a_link_inside_the_archive_stands_for_its_file(written, content):
    assert "digit" in load(written(content)).names


@both_kinds
@pytest.mark.parametrize(
    ("members", "says"),
    [
        ({"zeros": bytes(2**20)}, "more than"),
        ({"zeros": bytes(2**14), **{f"link{n}": "zeros" for n in range(9)}}, "more than"),
        ({str(n): b"" for n in range(21)}, "20 files"),
        ({f"{n}/a/b/c/file": b"" for n in range(9)}, "20 files"),
        ({"a/" * 40 + "file": b""}, "nest"),
    ],
)
def test_limits(written, monkeypatch, pack, members, says):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 2**17)
    monkeypatch.setattr(archives, "MAX_RATIO", 10)
    monkeypatch.setattr(archives, "MAX_MEMBERS", 20)
    with pytest.raises(FileError, match=says):
        load(written(pack(members)))


def test_a_declared_size_is_refused_before_anything_is_read(written):
    info = tarfile.TarInfo("model.pb")
    info.size = 2**32
    with pytest.raises(FileError, match=r"more than 256\.0 MiB"):
        load(written(gzip.compress(info.tobuf())))


def test_the_limit_holds_for_a_compressed_file(written, monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 2**17)
    with pytest.raises(FileError, match="more than"):
        load(written(gzip.compress(bytes(2**22))))


@pytest.mark.parametrize("content", [zipped({"a.pb": DIGITS}), tgz({"a.pb": DIGITS}), gzip.compress(DIGITS)], ids=len)
@pytest.mark.parametrize("end", [40, 3000, -4])
def test_a_download_that_stopped_early(written, content, end):
    with pytest.raises(FileError, match="cut short"):
        load(written(content[:end]))


@pytest.mark.parametrize("pack", [zipped, tarred, tgz])
def test_mutated_archives_give_a_graph_or_a_refusal(written, pack):
    original, outcomes = pack({"m/a.pbtxt": b'node { name: "a" op: "NoOp" }', "m/b": "a.pbtxt"}), set()
    for seed in rounds(60):
        chance, data = random.Random(seed), bytearray(original)
        data[chance.randrange(min(len(data), 1200))] = chance.randrange(256)
        try:
            outcomes.add(len(load(written(data))))
        except GraphToolError as error:
            outcomes.add(error.code)
    assert "damaged-file" in outcomes


@pytest.mark.parametrize("lost", ["variables/variables.data-00000-of-00001", "variables/variables.index", "assets/"])
def test_messages_name_the_archive(cli, written, temporary, lost):
    path = written(
        zipped({f"m/{n}": data for n, data in files_of(MODELS / "lookup").items() if lost not in n}), "m.zip"
    )
    with pytest.raises(GraphToolError) as caught:
        assert_runs("lookup", path)
    outputs = [
        cli("validate", "m.zip", "--json", status=1).output,
        *map(str, validate(load(path))),
        str(caught.value),
    ]
    assert "m.zip" in outputs[0]
    assert not [output for output in outputs if temporary.name in output]


def test_files_last_no_longer_than_they_are_needed(written, temporary):
    load(written(zipped({"a.pb": DIGITS})))
    assert not list(temporary.iterdir())
    with unpacking():
        path = written(tgz(files_of(MODELS / "lookup")), "m.tgz")
        load(path)
        load(path)
        assert len(list(temporary.iterdir())) == 1
    assert not list(temporary.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM to catch")
@pytest.mark.parametrize(
    ("program", "status"),
    [("load(path)", 0), ("with unpacking(): load(path); signal.raise_signal(signal.SIGTERM)", -signal.SIGTERM)],
)
def test_files_go_when_the_program_ends(written, temporary, program, status):
    path = written(tgz(files_of(MODELS / "lookup")))
    code = f"import signal\nfrom graphtool import load, unpacking\npath = {str(path)!r}\n{program}"
    assert (
        subprocess.run([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(temporary)}).returncode == status
    )
    assert not list(temporary.iterdir())


def test_no_output_replaces_the_archive(cli, written):
    path = written(content := tgz(files_of(MODELS / "ref")), "m.tgz")
    cli("convert", "m.tgz", "-o", "m.tgz", "--to", "pb", status=2)
    cli("checkpoint", "rename", "m.tgz", "--sub", "emb=x", "-o", "m.tgz", status=2)
    cli("validate", SAMPLES / "digits.pb", "-o", "m.tgz", status=2)
    assert path.read_bytes() == content


def test_a_search_of_a_folder_passes_over_archives(cli, written):
    written(DIGITS, "digits.pb")
    written(zipped({"a.txt": b""}), "photos.zip")
    written(b"\x1f\x8b damaged", "dump.tar.gz")
    assert cli("validate", ".", "--list").stdout.split() == ["digits.pb"]
