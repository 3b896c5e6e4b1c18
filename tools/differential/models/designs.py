"""Random descriptions of small models. The numbers 2n and 2n + 1 are twins: one design with other weights."""

from pathlib import Path

import numpy as np

from tools.differential.choices import Choices
from tools.differential.models.description import (
    DEFAULT,
    PIXELS,
    WIDTH,
    WORDS,
    Layer,
    Model,
    Part,
    Signature,
    Table,
    Variable,
    ancestors,
    with_suffix,
)

KINDS = ["module", "tf1", "keras2", "tf1_ref", "keras3", "module", "meta", "meta_ref"]
ODD_KEYS = ["Upper", "top/k", "two words", "x:0", "0", "a.b-c", "gr\N{LATIN SMALL LETTER O WITH DIAERESIS}sse"]
_RESULT_NODES = {"dense": "BiasAdd", "leaky": "LeakyRelu", "tanh": "Tanh"}
_SCOPES = {"dense": ["hidden", "dense", "head"], "leaky": ["leak", "act"], "tanh": ["squash"]}
_ROLES = {
    "norm": ["gamma", "beta", "moving_mean", "moving_variance"],
    "cond": ["scale"],
    "loop": ["scale"],
    "accumulate": ["total"],
}


def kind_of(number: int) -> str:
    return KINDS[number // 2 % len(KINDS)]


def is_version_1(kind: str) -> bool:
    return kind.startswith(("tf1", "meta"))


class _Designer:
    def __init__(self, number: int) -> None:
        self.kind, self.choices, self.rng = kind_of(number), Choices(number // 2), np.random.default_rng(number)
        self.part, self.scopes = Part(), set[str]()
        self.is_keras = self.kind.startswith("keras")

    def layer(self, op: str, *inputs: Layer) -> Layer:
        choices = self.choices
        scope = with_suffix(choices.choice(_SCOPES.get(op, [op])), self.scopes)
        self.scopes.add(scope)
        layer = Layer(op, inputs, scope, part=self.part)
        if op in _RESULT_NODES:
            layer.name = f"{scope}/{_RESULT_NODES[op]}"
            self.part.names.add(layer.name)
        shapes = dict.fromkeys(_ROLES.get(op, ()), (WIDTH,))
        if op == "dense":
            shapes = {"kernel": (np.prod(PIXELS) if inputs[0].op == "flatten" else WIDTH, WIDTH), "bias": (WIDTH,)}
        if op == "lookup":
            shapes = {"embeddings": (len(WORDS) + 1, WIDTH)}
            kind = "constant" if self.is_keras else choices.among("constant", "file", "file", "mutable")
            layer.table = Table(choices.sample(WORDS, len(WORDS)), kind, "vocab.txt" if kind == "file" else None)
        if op in ("leaky", "loop"):
            layer.alpha = choices.among(0.125, 0.25, 0.375)
        for role, shape in shapes.items():
            value = self.rng.uniform(0.5 if role == "moving_variance" else -1, 1, shape).astype(np.float32)
            is_split = is_version_1(self.kind) and len(shape) == 2 and choices.chance(0.3)
            kind = "ref" if self.kind.endswith("ref") else "resource"
            layer.variables[role] = Variable(role if role == "total" else f"{scope}/{role}", value, kind, is_split)
        if not self.is_keras and op in ("leaky", "tanh", "dense" if self.kind == "module" else None):
            layer.wrapping = choices.among("", "", "", "function", "function", "xla" if self.kind == "module" else "")
        return layer

    def keys(self, usual: list[str], number: int, *, may_be_odd: bool) -> list[str]:
        return self.choices.sample(ODD_KEYS if may_be_odd and self.choices.chance(0.3) else usual, number)

    def design(self, path: Path) -> Model:
        choices, version_1 = self.choices, is_version_1(self.kind)
        forms = choices.choice(
            [["vector"]] * 3 + [["vector", "words"]] * 3 + [["words"], ["vector", "vector"], ["pixels", "vector"]]
        )
        keys = self.keys(["x", "features", "inputs"], len(forms), may_be_odd=version_1)
        inputs = {key: Layer("input", form=form, part=self.part) for key, form in zip(keys, forms)}
        starts = [self.start(layer) for layer in inputs.values()]
        trunk = [self.layer("dense", self.layer("add", *starts) if len(starts) > 1 else starts[0])]
        extras = ["cond", "loop", "norm", "tanh", "half", "add", *([] if self.is_keras else ["accumulate"])]
        for op in ["leaky", *choices.sample(extras, choices.among(0, 1, 1, 2)), "dense"]:
            trunk.append(self.layer(op, trunk[-1], *([trunk[0]] if op == "add" else [])))
        ends = [trunk[-1], *([self.layer("tanh", trunk[1])] if choices.chance(0.35) else [])]
        keys = self.keys(["y", "features", "scores"], len(ends), may_be_odd=not self.is_keras)
        main = Signature(inputs, {key: self.layer("identity", end) for key, end in zip(keys, ends)})
        for key, layer in main.outputs.items() if self.is_keras else ():
            layer.scope = f"{key}_" if key in inputs else key  # Keras 2 takes an output's key from its layer.
        if self.kind == "keras2":
            main.outputs = {layer.scope: layer for layer in main.outputs.values()}
        model = Model(path, {DEFAULT: main}, [self.kind], takes_dict=self.is_keras, has_refs=self.kind.endswith("ref"))
        if self.kind in ("module", "tf1", "tf1_ref") and choices.chance(0.5):
            second = Signature(dict(inputs), {"embedding": self.layer("identity", trunk[1])})
            model.signatures["embed"] = second if version_1 else second.traced_again()
        if self.kind == "keras3":
            model.signatures["serve"] = main.traced_again()
        layers = ancestors(main.outputs.values())
        if version_1:
            model.top_level = {layer.name: layer for layer in layers if layer.name and not layer.wrapping}
            for index, (key, layer) in enumerate(inputs.items()):
                layer.scope = key if key in ("x", "inputs") else f"input_{index}"
                model.top_level[layer.scope] = layer
        else:
            model.own = main.traced_again()
        model.is_stateful = any(layer.op == "accumulate" for layer in layers)
        model.files = {layer.table.file for layer in layers if layer.table and layer.table.file}
        return model

    def start(self, given: Layer) -> Layer:
        if given.form == "pixels":
            flat = self.layer("flatten", given)
            flat.form = "flat pixels"
            return self.layer("dense", flat)
        return self.layer("lookup", given) if given.form == "words" else given


def design(number: int, pool: Path) -> Model:
    return _Designer(number).design(pool / f"{kind_of(number)}_{number}")
