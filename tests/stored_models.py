"""The checkpoints and models that TensorFlow wrote for the tests (see tools/make_test_models.py)."""

import json
import shutil
from pathlib import Path

import numpy as np

from graphtool import proto
from graphtool.formats.reading import load
from graphtool.model.signatures import SignatureTensors

MODELS = Path(__file__).with_name("models")
ANSWERS = json.loads((MODELS / "answers.json").read_text())
METAS = ("ref", "resource", "functional")
GRID = np.arange(600, dtype=np.float32).reshape(200, 3)


def load_model(name, folder=MODELS):
    return load(folder / name / "model.meta" if name in METAS else folder / name)


def copied(name, folder):
    return shutil.copytree(MODELS / name, folder / name)


def assert_answers(name, graph, run):
    """Check `run(fetches, feeds)` against TensorFlow's results, through the graph's signature if it has one."""
    signature = None if name in METAS else SignatureTensors(graph, "serving_default")
    tensors = signature.inputs | signature.outputs if signature else {}
    for answer in ANSWERS[name]:
        feeds = {tensors.get(key, key): value for key, value in answer["feeds"].items()}
        results = run({key: tensors.get(key, key) for key in answer["results"]}, feeds)
        for key, expected in answer["results"].items():
            np.testing.assert_allclose(results[key], expected, rtol=1e-5, atol=1e-6)


def flip_byte(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 0x40
    path.write_bytes(data)


def as_saved_model(meta_file, folder):
    """Put a .meta file into a SavedModel exactly as it is, which `save` would mend or refuse."""
    meta = proto.MetaGraphDef.FromString(Path(meta_file).read_bytes())
    meta.meta_info_def.tags[:] = ["serve"]
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "saved_model.pb").write_bytes(proto.SavedModel(meta_graphs=[meta]).SerializeToString())
