"""Put whole models through the commands, and have TensorFlow load and run each file that they write.

    python -m tools.differential.whole_models FOLDER [MODEL]...

Needs TensorFlow and tf-keras. A model that FOLDER already has is not exported again.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from click.testing import CliRunner

import graphtool
from graphtool.tensors.npz import read_npz
from graphtool_cli.main import main as graphtool_command
from tools.differential.model_zoo import APPLICATIONS, SERVED, export_served
from tools.differential.sides import Difference, read_graph_def, require_same, tf_graph, v1
from tools.differential.training_zoo import STEPS, TRAINED, export_trained

MODELS = [*SERVED, *TRAINED]
_SLOW_TO_LOAD = APPLICATIONS.keys() - {"ConvNeXtTiny", "MobileNet", "MobileNetV3Small"}
_KEY = "serving_default"
_TOLERANCE = 1e-3


def command(*arguments: object) -> None:
    result = CliRunner().invoke(graphtool_command, list(map(str, arguments)), catch_exceptions=False)
    if result.exit_code:
        raise Difference(f"graphtool {arguments[0]} exits with {result.exit_code}", result.output)


class Model:
    """An exported model, with its feeds and TensorFlow's results. Each check raises Difference."""

    def __init__(self, name: str, root: Path) -> None:
        self.folder = root / name
        if not (self.folder / "expected.npz").exists():
            shutil.rmtree(self.folder, ignore_errors=True)
            (export_served if name in SERVED else export_trained)(name, self.folder)
        self.scratch = self.folder / "written"
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir()
        self.feeds, self.expected = (dict(read_npz(self.folder / f"{stem}.npz")) for stem in ("feeds", "expected"))
        floats = [array for array in self.expected.values() if array.dtype.kind == "f"]
        # Or the comparison would pass for a model that ignores its input.
        if not any(np.ptp(array, axis=0).max() > 10 * _TOLERANCE * max(1, abs(array).max()) for array in floats):
            raise Difference("the results hardly depend on the input", name)

    def require_expected(self, what: str, results: dict[str, np.ndarray]) -> None:
        keys = list(self.expected)
        require_same(what, keys, [self.expected[key] for key in keys], [results[key] for key in keys], _TOLERANCE)

    def check_with_graphtool(self, path: Path) -> None:
        command("validate", path)
        out = self.scratch / "results.npz"
        command("run", path, "--signature", _KEY, "--feeds", self.folder / "feeds.npz", "--repeat", 3, "-o", out)
        self.require_expected(f"graphtool on {path.name}", dict(read_npz(out)))

    def check_with_tensorflow(self, path: Path) -> None:
        """Load a SavedModel as TensorFlow Serving does, with Grappler on."""
        with v1.Session(graph=tf.Graph()) as session:
            signature = v1.saved_model.load(session, ["serve"], str(path)).signature_def[_KEY]
            feeds = {signature.inputs[key].name: value for key, value in self.feeds.items()}
            results = session.run({key: info.name for key, info in signature.outputs.items()}, feeds)
        self.require_expected(f"TensorFlow on {path.name}", results)

    def check_with_tensorflow_2(self, path: Path) -> None:
        loaded = tf.saved_model.load(str(path))
        results = loaded.signatures[_KEY](**{key: tf.constant(value) for key, value in self.feeds.items()})
        self.require_expected(f"tf.saved_model.load on {path.name}", {k: v.numpy() for k, v in results.items()})

    def check_graph_def(self, path: Path) -> None:
        """Run a GraphDef whose inputs and outputs are named after the signature's keys."""
        graph_def = read_graph_def(path)
        with v1.Session(graph=tf_graph(graph_def)) as session:
            session.run([node.name for node in graph_def.node if node.name == "init_all_tables"])
            feeds = {f"{key}:0": value for key, value in self.feeds.items()}
            results = session.run({key: f"{key}:0" for key in self.expected}, feeds)
        self.require_expected(f"TensorFlow on {path.name}", results)

    def check_serving(self) -> None:
        model, frozen, small = self.folder / "model", self.scratch / "frozen", self.scratch / "small"
        self.check_with_graphtool(model)
        command("freeze", model, "-o", frozen)
        command("optimize", frozen, "-o", small)
        for path in (frozen, small):
            self.check_with_graphtool(path)
            self.check_with_tensorflow(path)

    def check_other_forms(self) -> None:
        model, small = self.folder / "model", self.scratch / "small"
        unfrozen, bare = self.scratch / "unfrozen", self.scratch / "frozen.pb"
        command("freeze", model, "--name-by-keys", "-o", bare)
        self.check_graph_def(bare)
        command("optimize", model, "-o", unfrozen)
        self.check_with_graphtool(unfrozen)
        self.check_with_tensorflow(unfrozen)
        for path in (small, unfrozen):
            self.check_with_tensorflow_2(path)

    def check_training(self) -> None:
        """From the same checkpoint, the same steps give the same losses and end with the same variables."""
        feeds, expected = (dict(read_npz(self.folder / f"{stem}.npz")) for stem in ("training", "trained"))
        command("validate", self.folder / "start.meta")
        with graphtool.Session(graphtool.load(self.folder / "start.meta")) as session:
            losses = np.array([session.run(["loss:0", "train"], feeds)[0] for _ in range(STEPS)])
            actual = [losses if name == "losses" else session.run(name) for name in expected]
        require_same("training", list(expected), list(expected.values()), actual, _TOLERANCE / 10)


def check_model(name: str, root: Path) -> None:
    model = Model(name, root)
    if name in TRAINED:
        model.check_training()
    model.check_serving()
    if name not in _SLOW_TO_LOAD:
        model.check_other_forms()
    shutil.rmtree(model.scratch)


def main(root: str, *names: str) -> bool:
    """Return whether any model differed."""
    has_failed = False
    for name in names or MODELS:
        try:
            check_model(name, Path(root))
        except (Difference, tf.errors.OpError) as difference:
            print(f"{name} differs: {difference}", flush=True)
            has_failed = True
        else:
            print(f"{name}: agrees", flush=True)
    return has_failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
