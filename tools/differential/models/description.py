"""What a model should compute, in NumPy. It is the source of each exported model, and follows each command."""

import io
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

DEFAULT = "serving_default"
WIDTH = 4  # Of every layer, so that any can feed any other, and a wrong edge gives wrong numbers instead of an error.
PIXELS = (2, 2, 3)
WORDS = [b"ant", b"bee", b"cat", b"dog", "\N{LATIN SMALL LETTER E WITH ACUTE}lan".encode()]
EPSILON = 1e-3
LOOP_STEPS = 3


@dataclass(eq=False)
class Variable:
    name: str | None  # None where the rules do not say what it is called now.
    value: np.ndarray
    kind: str = "resource"  # Or "ref", or "constant" once it is frozen.
    is_partitioned: bool = False


@dataclass(eq=False)
class Table:
    words: list[bytes]
    kind: str  # "constant", "file" or "mutable".
    file: str | None = None  # The name by which its asset can be replaced.


@dataclass(eq=False)
class Part:
    """One instance of an exported model. Its functions may execute all these names, also ones that no output needs."""

    names: set[str] = field(default_factory=set)


@dataclass(eq=False)
class Layer:
    op: str
    inputs: tuple["Layer", ...] = ()
    scope: str = ""
    name: str | None = None  # The ending of its result's node, while a command may rely on that.
    form: str = "vector"  # Or "words", "pixels", "files", "state", or the dtype of a vector that is not float32.
    variables: dict[str, Variable] = field(default_factory=dict)
    table: Table | None = None
    alpha: float | None = None  # The slope of its LeakyRelu, if it has one.
    bounds: tuple[float, float] = (0, 255)
    wrapping: str = ""  # "function" or "xla", if it is a function of its own.
    part: Part = field(default_factory=Part)
    origin: object = field(default_factory=object)  # The same for all traces and copies of one layer.

    def become(self, op: str, *inputs: "Layer") -> None:
        self.op, self.inputs, self.name, self.variables, self.table, self.alpha = op, inputs, None, {}, None, None


def ancestors(ends: Iterable[Layer], cuts: Collection[Layer] = ()) -> list[Layer]:
    """Return the layers that the ends need, each after its inputs."""
    found: dict[Layer, None] = {}

    def visit(layer: Layer) -> None:
        if layer not in found:
            for source in () if layer in cuts else layer.inputs:
                visit(source)
            found[layer] = None

    for end in ends:
        visit(end)
    return list(found)


@dataclass(eq=False)
class Signature:
    inputs: dict[str, Layer]
    outputs: dict[str, Layer]
    # An edit through another signature may or may not have reached it, so the loaders need only agree with each other.
    is_loose: bool = False

    def layers(self) -> list[Layer]:
        return ancestors(self.outputs.values(), list(self.inputs.values()))

    def traced_again(self) -> "Signature":
        """Return the same computation with layers of its own, on the same variables and tables."""
        copies: dict[Layer, Layer] = {}
        for layer in ancestors([*self.inputs.values(), *self.outputs.values()]):
            copies[layer] = replace(layer, inputs=tuple(copies[source] for source in layer.inputs))
        return Signature(*({key: copies[x] for key, x in side.items()} for side in (self.inputs, self.outputs)))

    def feeds(self, rng: np.random.Generator, batch: int) -> dict[str, np.ndarray]:
        return {key: _sample(layer.form, rng, batch) for key, layer in self.inputs.items()}

    def results(self, feeds: Mapping[str, np.ndarray], state: dict[Variable, np.ndarray]) -> dict[str, np.ndarray]:
        """Run one step. `state` has the variables that earlier steps have updated."""
        values = {layer: feeds[key] for key, layer in self.inputs.items()}
        for layer in self.layers():
            if layer not in values:
                values[layer] = _compute(layer, [values[source] for source in layer.inputs], state)
        return {key: values[layer] for key, layer in self.outputs.items()}


@dataclass(eq=False)
class Model:
    path: Path
    signatures: dict[str, Signature]
    kinds: list[str]  # Of the exported models that went into it.
    own: Signature | None = None  # The object's own function.
    own_must_stay: bool = True
    takes_dict: bool = False  # Whether that function takes its inputs as one dict.
    top_level: dict[str, Layer | None] = field(default_factory=dict)  # Names that win over keys and endings.
    scopes: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    abilities: set[str] = field(default_factory=set)  # What TensorFlow can do with each of the exported models.
    is_stateful: bool = False
    has_refs: bool = False

    @property
    def default(self) -> str | None:
        return DEFAULT if DEFAULT in self.signatures else min(self.signatures) if len(self.signatures) == 1 else None

    def functions(self) -> list[Signature]:
        return [*self.signatures.values(), *([self.own] if self.own else [])]

    def layers(self) -> list[Layer]:
        return ancestors(x for each in self.functions() for x in (*each.inputs.values(), *each.outputs.values()))

    def served(self) -> list[Layer]:
        """Return the layers that a signature is sure to compute."""
        sure = (each for each in self.signatures.values() if not each.is_loose)
        return list(dict.fromkeys(x for each in sure for x in each.layers() if x not in each.inputs.values()))


def variables_of(layers: Iterable[Layer]) -> list[Variable]:
    return list(dict.fromkeys(variable for layer in layers for variable in layer.variables.values()))


def tables_of(layers: Iterable[Layer]) -> list[Table]:
    return list(dict.fromkeys(layer.table for layer in layers if layer.table))


def with_suffix(wanted: str, taken: Collection[str]) -> str:
    return next(name for number in count() if (name := f"{wanted}_{number}" if number else wanted) not in taken)


def _sample(form: str, rng: np.random.Generator, batch: int) -> np.ndarray:
    if form == "words":
        return rng.choice(np.array([*WORDS, b"unknown"], object), batch)
    if form == "files":
        pictures = rng.integers(0, 256, (batch, 2 * PIXELS[0], 2 * PIXELS[1], PIXELS[2]), np.uint8)
        return np.array([_encoded(picture, rng.choice(["PNG", "BMP"])) for picture in pictures], object)
    if form in ("uint8", "int32"):
        return rng.integers(0, 4, (batch, WIDTH)).astype(form)
    shape = {"pixels": (batch, *PIXELS), "state": (WIDTH,)}.get(form, (batch, WIDTH))
    return rng.uniform(-1, 1, shape).astype(form if form == "float64" else np.float32)


def _encoded(picture: np.ndarray, format: str) -> bytes:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, format)
    return file.getvalue()


def _compute(layer: Layer, inputs: list[np.ndarray], state: dict[Variable, np.ndarray]) -> np.ndarray:
    x, own = inputs[0], {role: state.get(variable, variable.value) for role, variable in layer.variables.items()}

    def leaky(x: np.ndarray) -> np.ndarray:
        return x if layer.alpha is None else np.where(x > 0, x, x * layer.alpha)

    match layer.op:
        case "identity":
            return x
        case "cast":
            return x.astype(np.float32)
        case "negative":
            return -x
        case "flatten":
            return x.reshape(len(x), -1)
        case "dense":
            return x @ own["kernel"] + own["bias"]
        case "leaky":
            return leaky(x)
        case "tanh" | "half":
            return np.tanh(x)
        case "add":
            return x + inputs[1]
        case "norm":
            return (x - own["moving_mean"]) / np.sqrt(own["moving_variance"] + EPSILON) * own["gamma"] + own["beta"]
        case "cond":
            return x * own["scale"] if len(x) > 2 else x - own["scale"]
        case "loop":
            for _ in range(LOOP_STEPS):
                x = leaky(x * own["scale"] - 0.25)
            return x
        case "lookup":
            words = layer.table.words
            return own["embeddings"][[words.index(word) + 1 if word in words else 0 for word in x]]
        case "accumulate":
            state[layer.variables["total"]] = total = own["total"] + x.mean(0)
            return x + total
        case "add_mean":
            return x + inputs[1].mean(0)
        case "decode":  # Bilinear resizing to half the size takes the mean of four pixels.
            pictures = np.array([Image.open(io.BytesIO(file)) for file in x], np.float32)
            low, high = layer.bounds
            return pictures.reshape(len(x), PIXELS[0], 2, PIXELS[1], 2, -1).mean((2, 4)) / 255 * (high - low) + low
    raise ValueError(f"{layer.op} has no value unless it is fed")
