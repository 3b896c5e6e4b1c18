"""Whether a SavedModel is what its description says. Each check raises Difference."""

import keyword
import re
import tempfile
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from tools.differential.models.description import Model, Signature, Variable, tables_of, variables_of
from tools.differential.models.loaders import (
    Arrays,
    Serve,
    as_arrays,
    as_tensors,
    blamed_on,
    cpp_loader,
    graphtool_loader,
    meta_graph,
    python_loader,
    serve_loaded,
    signatures_in,
    succeed,
)
from tools.differential.sides import Difference, require_same

TOLERANCE = 5e-5
_HALF_TOLERANCE = 2e-2


def require_keys(what: str, expected: Iterable[str], actual: Iterable[str]) -> None:
    if sorted(expected) != sorted(actual):
        raise Difference(f"{what}: keys differ", f"{sorted(actual)}, not {sorted(expected)}")


def require_results(who: str, where: str, expected: Arrays, actual: Arrays, tolerance: float = TOLERANCE) -> None:
    require_keys(who, expected, actual)
    names = [f"{key}@{where}" for key in expected]
    require_same(who, names, list(expected.values()), [actual[key] for key in expected], tolerance)


class Judge:
    def __init__(self, model: Model, seed: int) -> None:
        self.model, self.path, rng = model, model.path, np.random.default_rng(seed)
        batch = rng.integers(2, 4)  # A cond takes one branch for 2, and the other for 3.
        self._feeds = {each: each.feeds(rng, batch) for each in model.functions()}
        self._first_answers: dict[tuple[Signature, int], Arrays] = {}
        self._tolerance = _HALF_TOLERANCE if any(layer.op == "half" for layer in model.layers()) else TOLERANCE
        self.checks: list[str] = []  # Those made that not every model gets.

    def check_in_tensorflow(self) -> None:
        self._check_keys()
        self._check_loader("the C++ loader", lambda: cpp_loader(self.path))
        with blamed_on("tf.saved_model.load"):
            loaded = tf.saved_model.load(str(self.path))
        require_keys("tf.saved_model.load", self.model.signatures, loaded.signatures)
        self._check_object(loaded)
        self._check_loader(
            "tf.saved_model.load",
            lambda: python_loader(self.path) if self.model.is_stateful else nullcontext(serve_loaded(loaded)),
        )
        if (self.path / "keras_metadata.pb").exists():
            with blamed_on("Keras 2"):
                self._check_own("Keras 2", tf_keras.models.load_model(str(self.path), compile=False))

    def check_in_graphtool(self) -> None:
        succeed("validate", self.path, "--config", "none")
        self._check_loader("graphtool", lambda: graphtool_loader(self.path), keeps_state=False)

    def check_saving_again(self) -> None:
        keys = [key for signature in self.model.signatures.values() for key in signature.inputs]
        if any(keyword.iskeyword(key) or not re.fullmatch(r"[\w./-]+", key, re.ASCII) for key in keys):
            return  # TensorFlow saves no model with such a key, since it names a parameter and a node after it.
        with tempfile.TemporaryDirectory() as folder:
            with blamed_on("saving again"):
                loaded = tf.saved_model.load(str(self.path))
                tf.saved_model.save(loaded, folder, loaded.signatures)
            require_keys("saved again", self.model.signatures, signatures_in(meta_graph(Path(folder))))
            # Saving respells other keys, and loses the values of ref variables.
            if all(key.isidentifier() for key in keys) and not self.model.has_refs:
                self._check_loader("saved again", lambda: cpp_loader(Path(folder)))
        self.checks.append("saving again")

    def check_converting(self) -> None:
        with blamed_on("TensorFlow Lite's converter"):
            tf.lite.TFLiteConverter.from_saved_model(str(self.path), [min(self.model.signatures)]).convert()
        self.checks.append("TensorFlow Lite")

    def _check_keys(self) -> None:
        written = signatures_in(meta_graph(self.path))
        require_keys("the signatures", self.model.signatures, written)
        for key, signature in self.model.signatures.items():
            require_keys(
                "the inputs", [f"{x}@{key}" for x in signature.inputs], [f"{x}@{key}" for x in written[key].inputs]
            )
        bundled = [file.read_bytes().split() for file in self.path.glob("assets/**/*") if file.is_file()]
        for table in tables_of(self.model.served()):
            if table.kind == "file" and table.words not in bundled:
                raise Difference("a table's file is no asset", f"{table.words} is not among {bundled}")

    def _check_loader(
        self, who: str, load: Callable[[], AbstractContextManager[Serve]], *, keeps_state: bool = True
    ) -> None:
        keys, is_stateful = list(self.model.signatures), self.model.is_stateful
        for group in [[key] for key in keys] if is_stateful else [keys]:  # Each starts from the saved state.
            with blamed_on(who), load() as serve:
                for key in group:
                    signature, state = self.model.signatures[key], dict[Variable, np.ndarray]()
                    for step in range(2 if is_stateful and keeps_state else 1):
                        actual = serve(key, feeds := self._feeds[signature])
                        first = self._first_answers.setdefault((signature, step), actual)
                        require_keys(who, signature.outputs, actual)
                        expected = first if signature.is_loose else signature.results(feeds, state)
                        require_results(who, f"{key}, step {step + 1}", expected, actual, self._tolerance)

    def _check_object(self, loaded: Any) -> None:
        model = self.model
        call = getattr(loaded, "serve", None) or getattr(loaded, "__call__", None)  # noqa: B004
        if call is None and model.own and model.own_must_stay:
            raise Difference("the object's own function is gone", "no command made it untrue")
        if call is not None:
            with blamed_on("the object's own function"):
                self._check_own("the object's own function", call)
        elif not model.has_refs:  # Only an object graph that was kept may lack the list.
            self._check_variables([x for x in variables_of(model.served()) if x.kind == "resource"], loaded)

    def _check_own(self, who: str, call: Callable[..., Any]) -> None:
        if (own := self.model.own) is None:
            raise Difference(f"{who} is left from another model", "it cannot be true of this one")
        given = as_tensors(self._feeds[own])
        actual = as_arrays(call(given) if self.model.takes_dict else call(*given.values()))
        require_results(who, "its call", own.results(self._feeds[own], {}), actual, self._tolerance)
        self.checks.append(who)

    def _check_variables(self, variables: Collection[Variable], loaded: Any) -> None:
        with blamed_on("reading `.variables`"):
            values = [each.numpy() for each in getattr(loaded, "variables", ())]
        for variable in (each for each in variables if not each.is_partitioned):
            if not any(x.shape == variable.value.shape and np.allclose(x, variable.value, atol=1e-6) for x in values):
                raise Difference("`.variables` lacks a variable", f"{variable.name} is not among its {len(values)}")
        self.checks += ["`.variables`"] if variables else []
