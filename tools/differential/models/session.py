"""One sequence while it is made: the model so far, the commands given, and the names that the next may use."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np

from tools.differential.choices import Choices, Unsuitable
from tools.differential.models.description import Layer, Model, Signature, Variable, ancestors, variables_of
from tools.differential.models.designs import ODD_KEYS, is_version_1
from tools.differential.models.loaders import as_typed, succeed
from tools.differential.models.pool import exported, is_meta, node_names

T = TypeVar("T")
KEYWORD = "class"
_NEW_KEYS = [*ODD_KEYS, KEYWORD, "inside", "extra", "values", "logits", "probe", "other"]


def require(condition: object) -> None:
    if not condition:
        raise Unsuitable


def may_lack_objects(model: Model) -> bool:
    """Without an object graph, `tf.saved_model.load` refuses an input whose key is a keyword, and so graphtool does."""
    has_routing = any(layer.op in ("cond", "loop", "norm") for layer in model.layers())
    return model.has_refs or (has_routing and any(map(is_version_1, model.kinds)))


def pairs(option: str, mapping: Mapping[str, object]) -> list[str]:
    return [word for key, value in mapping.items() for word in (option, f"{key}={value}")]


class Session:
    """A step first draws all that it needs, which may raise Unsuitable, and only then changes `model`."""

    def __init__(self, seed: int, pool: Path, pool_size: int, folder: Path) -> None:
        self.choices, self.rng = Choices(f"sequence {seed}"), np.random.default_rng(seed)
        self._pool, self._pool_size, self.folder = pool, pool_size, folder
        self.commands: list[str] = []
        self.first = self.choices.randrange(pool_size)
        self.is_untouched = True
        self.model: Model
        self._paths = 0

    def pick(self, options: Iterable[T]) -> T:
        require(options := list(options))
        return self.choices.choice(options)

    def new_path(self, stem: str = "step", suffix: str = "") -> Path:
        self._paths += 1
        return self.folder / f"{stem}{self._paths}{suffix}"

    def run(self, *words: object) -> None:
        self.commands.append(as_typed(words))
        succeed(*words)

    def write(self, *words: object, suffix: str = "") -> Path:
        self.run(*words, "-o", path := self.new_path(suffix=suffix))
        return path

    def apply(self, command: str, *options: object) -> None:
        self.model.path = self.write(command, self.model.path, *options)

    def base(self, number: int | None = None) -> Model:
        """Return a model of the pool. Its path may be a .meta file without a signature; see `servable`."""
        return exported(self.choices.randrange(self._pool_size) if number is None else number, self._pool)

    def servable(self, model: Model, *, may_be_meta: bool = False) -> Path:
        """Return the path of a model of the pool, or for a .meta file that of its conversion."""
        if model.path.parent != self._pool or not is_meta(model):
            return model.path
        inputs, outputs = node_names(model)
        may_be_meta &= not model.files  # A vocabulary would stay behind, outside the new file's folder.
        words = "convert", model.path / "model.meta", *pairs("--input", inputs), *pairs("--output", outputs)
        self.run(*words, "-o", path := self.folder / f"{model.path.name}{'.meta' if may_be_meta else ''}")
        return path

    def signature(self, *, default: bool = False) -> tuple[str, Signature, list[str]]:
        """Choose the signature in use. Return its key, itself, and the option that says so."""
        model = self.model
        keys = [key for key, each in model.signatures.items() if not each.is_loose]
        key = self.pick(key for key in keys if key == model.default or not default)
        return key, model.signatures[key], [] if key == model.default else ["--signature", key]

    def new_key(self, *taken: Iterable[str]) -> str:
        used = {key for keys in taken for key in keys} | ({KEYWORD} if may_lack_objects(self.model) else set())
        return self.pick(key for key in _NEW_KEYS if key not in used)

    def spelt(self, key: str, signature: str, model: Model | None = None) -> str:
        """Return a name for a key of the signature in use."""
        is_hidden = key.partition(":")[0] in (model or self.model).top_level
        return f"{key}@{signature}" if is_hidden or self.choices.chance(0.15) else key

    def named(self, signature: Signature, ends: Iterable[Layer] | None = None) -> list[Layer]:
        """Return the signature's inner layers, or those behind some ends, whose names can mean nothing else."""
        every = ancestors([*signature.inputs.values(), *signature.outputs.values()])
        parts, top_level, inputs = (
            {layer.part for layer in every},
            self.model.top_level,
            list(signature.inputs.values()),
        )
        return [
            layer
            for layer in ancestors(signature.outputs.values() if ends is None else ends, inputs)
            if layer.name and layer not in inputs
            if (
                top_level[layer.name] is layer
                if layer.name in top_level
                else sum(layer.name in part.names for part in parts) == 1
            )
        ]

    def swap(self, signature: Signature, ends: Iterable[Layer] | None = None) -> tuple[Layer, Layer]:
        """Choose a layer, and an earlier one to stand in for it."""
        named = self.named(signature, ends)
        return self.pick((old, new) for old in named for new in ancestors(old.inputs) if new in named)

    def variables(self, layers: Iterable[Layer] | None = None) -> list[Variable]:
        return [x for x in variables_of(self.model.served() if layers is None else layers) if x.name]

    def new_value(self, variable: Variable) -> tuple[np.ndarray, object]:
        """Return another value for a variable, and the way to give it to a command."""
        value = self.rng.uniform(0.25, 1, variable.value.shape).astype(np.float32)
        if self.choices.chance(0.5):
            return value, value.tolist()
        np.save(path := self.new_path("value", ".npy"), value)
        return value, path

    def change_in_place(self, target: Layer, change: Callable[[Layer], None]) -> None:
        """The object's own function must follow or go. The rules leave open whether other traces of a layer follow."""
        model = self.model
        traces = [layer for layer in model.layers() if layer.origin is target.origin and layer is not target]
        for signature in model.signatures.values():
            signature.is_loose |= not set(traces).isdisjoint(signature.layers())
        for layer in [target, *(x for x in traces if model.own and x in model.own.layers())]:
            change(layer)
        model.own_must_stay = False

    def forget_names(self) -> None:
        """After a rewrite that may fold or rename any inner node."""
        self.model.own_must_stay = False
        for layer in self.model.layers():
            layer.name = None
