"""Putting any SavedModel through three commands. Each loader must serve the result as it serves the original."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import tensorflow as tf

import graphtool
from graphtool.model.names import Names
from tools.differential.choices import Choices
from tools.differential.models.description import DEFAULT, with_suffix
from tools.differential.models.judging import require_keys, require_results
from tools.differential.models.loaders import (
    Arrays,
    as_typed,
    blamed_on,
    cpp_loader,
    invoke,
    meta_graph,
    python_loader,
    signatures_in,
    sparse_parts,
    succeed,
)
from tools.differential.models.report import Report
from tools.differential.sides import Difference

_LOADERS = {"the C++ loader": cpp_loader, "tf.saved_model.load": python_loader}
_TOLERANCE = 5e-4
_ADDED = "added_output"
_LAYER_OPS = ("Relu", "BiasAdd", "MatMul", "Conv2D", "Mul", "Add", "AddV2", "Sub", "Cast", "Reshape", "Identity")


def _recorded_feeds(path: Path) -> Iterator[tuple[str, Arrays]]:
    """A `cases.json` beside the model may give feeds, as keys of `arrays.npz`, for `run MODEL --signature KEY`."""
    if (cases := path.with_name("cases.json")).exists():
        for case in json.loads(cases.read_text()):
            words = case["steps"][0]
            if words[:2] == ["run", path.name] and "--signature" in words:
                key = words[words.index("--signature") + 1]
                with np.load(path.with_name("arrays.npz")) as arrays:
                    yield key, {name: arrays[stored] for name, stored in case.get("feeds", {}).items()}


def _candidate_feeds(path: Path, key: str) -> Iterator[Arrays]:
    infos, rng = signatures_in(meta_graph(path))[key].inputs, np.random.default_rng(0)
    dtypes = {name: tf.as_dtype(info.dtype or tf.float32).base_dtype.as_numpy_dtype for name, info in infos.items()}
    is_text = {name: np.dtype(dtype).hasobject for name, dtype in dtypes.items()}
    for _, feeds in sorted(_recorded_feeds(path), key=lambda recorded: recorded[0] != key):
        if len(feeds) == len(infos) == 1:  # Signatures often take one tensor under several keys.
            feeds = dict(zip(infos, feeds.values()))
        if feeds.keys() == infos.keys() and all((x.dtype.kind == "S") == is_text[name] for name, x in feeds.items()):
            yield {name: array.astype(dtypes[name]) for name, array in feeds.items()}
    picture = tf.io.encode_jpeg(rng.integers(0, 256, (32, 32, 3), np.uint8)).numpy()
    texts = b"", picture, b"1"  # The first is also a serialized Example without features.
    for text in texts if any(is_text.values()) else texts[:1]:
        feeds = {}
        for name, info in sorted(infos.items()):
            shape = [2 if dim.size < 0 else dim.size for dim in info.tensor_shape.dim]
            if is_sparse := info.HasField("coo_sparse"):
                shape = [2, *(max(dim.size, 1) for dim in info.tensor_shape.dim[1:])]  # Most hold one value a row.
            x = np.full(shape, text, object) if is_text[name] else rng.uniform(0, 2, shape).astype(dtypes[name])
            if is_sparse:
                feeds |= sparse_parts(name, np.argwhere(np.ones(shape)), x.ravel(), np.int64(shape))
            else:
                feeds[name] = x
        yield feeds


def _answer(who: str, path: Path, key: str, feeds: Arrays) -> Arrays:
    """Each answer comes from a fresh load, since a signature may change the state."""
    with blamed_on(who), _LOADERS[who](path) as serve:
        return serve(key, feeds)


def _errors(path: Path) -> set[str]:
    """Return the codes of the errors that `validate` finds."""
    result = invoke("validate", path, "--config", "none", "--format", "sarif")
    return {each["ruleId"] for each in json.loads(result.stdout)["runs"][0]["results"] if each["level"] == "error"}


class _Original:
    def __init__(self, path: Path) -> None:
        self.path, self.keys, self.errors = path, list(signatures_in(meta_graph(path))), _errors(path)
        self.answers: dict[tuple[str, str], tuple[Arrays, Arrays]] = {}
        self.failures: dict[tuple[str, str], str] = {}
        for who in _LOADERS:
            for key in self.keys:
                self._ask(who, key)

    def _ask(self, who: str, key: str) -> None:
        for feeds in _candidate_feeds(self.path, key):
            try:
                self.answers[who, key] = feeds, _answer(who, self.path, key, feeds)
            except Difference as difference:
                self.failures.setdefault((who, key), difference.detail)
            else:
                self.failures.pop((who, key), None)
                return

    def require_served(self, path: Path, keys: dict[str, str], extended: str | None) -> list[str]:
        """`keys` has the original key of each signature. Returns the checks that were made."""
        require_keys("the signatures", keys, signatures_in(meta_graph(path)))
        if new := _errors(path) - self.errors:
            raise Difference("validate finds new errors", ", ".join(sorted(new)))
        checks, added = ["validate"], list[Arrays]()
        for key, old in keys.items():
            for who in (each for each in _LOADERS if (each, old) in self.answers):
                feeds, expected = self.answers[who, old]
                actual = dict(_answer(who, path, key, feeds))
                if key == extended:
                    require_keys(who, [*expected, _ADDED], actual)
                    added.append({_ADDED: actual.pop(_ADDED)})
                require_results(who, key, expected, actual, _TOLERANCE)
                checks.append(f"a signature in {who}")
        if len(added) == len(_LOADERS):
            require_results("the two loaders", extended, *added, _TOLERANCE)
        return checks


def _inner_tensor(path: Path, key: str) -> str | None:
    """Choose a layer that the signature always computes once: one outside all branches and loops."""
    names = Names(graphtool.load(path), key)
    served = list(names.served())
    after_switch = {node for node in served if node.op in ("Switch", "RefSwitch", "Enter", "RefEnter")}
    pending = list(after_switch)
    for node in pending:  # It grows while it is read.
        readers = [x for x in node.graph.readers(node) if x not in after_switch and x.op not in ("Merge", "Exit")]
        after_switch.update(readers)
        pending += readers
    paths: dict[str, list[str]] = {}
    for node in served:
        if (
            node.op in _LAYER_OPS
            and node not in after_switch
            and node.inputs[0].dtype.name not in ("resource", "variant")
        ):
            for place in names.places_of([node]):
                if place.calls is not None and all(call.op.endswith("PartitionedCall") for call in place.calls):
                    paths.setdefault(node.op, []).append(place.path)
    return next((Choices(path.name).choice(paths[op]) for op in _LAYER_OPS if op in paths), None)


def _jobs(original: _Original) -> Iterator[tuple[str, list[object], dict[str, str], str | None]]:
    path, same = original.path, {key: key for key in original.keys}
    yield "import --name", ["import", path, "--name", "net"], same, None
    for key in sorted(original.keys, key=lambda key: key != DEFAULT):
        if name := _inner_tensor(path, key):
            yield "edit --add-output", ["edit", path, "--signature", key, "--add-output", f"{_ADDED}={name}"], same, key
            break
    both = dict(same)
    for key in original.keys:
        both[with_suffix(key, both)] = key
    yield "import --into itself", ["import", path, "--into", path], both, None


def _judged(original: _Original, words: list[object], judge: Callable[[], list[str]]) -> list[str]:
    if not original.answers:  # Then a clear refusal will do.
        result = invoke(*words)
        return ["refused"] if result.exit_code and "error" in result.output.lower() else judge()
    succeed(*words)
    return judge()


def try_model(path: Path, keep: Path | None = None) -> list[Report]:
    original, reports = _Original(path), []
    kind = "served by TensorFlow" if original.answers else "not served by TensorFlow"
    kind = "partly served by TensorFlow" if original.answers and original.failures else kind
    note = "; ".join(f"{who} on the original's {key}: {why[:160]}" for (who, key), why in original.failures.items())
    for number, (step, words, keys, extended) in enumerate(_jobs(original)):
        folder = Path(tempfile.mkdtemp()) if keep is None else keep / f"{path.parent.name}-{path.name}-{number}"
        words += ["-o", out := folder / "model"]
        report = Report(
            str(path), [step], [] if number else [kind], [], [as_typed(words)], None, "" if number else note
        )
        try:
            report.checks.extend(_judged(original, words, lambda: original.require_served(out, keys, extended)))  # noqa: B023
        except Difference as difference:
            report = report._replace(finding=difference.kind, detail=difference.detail)
        if keep is None or not report.finding:
            with suppress(FileNotFoundError):
                shutil.rmtree(folder)
        reports.append(report)
    return reports
