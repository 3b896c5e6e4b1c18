"""The step of a rewritten graph that stands for one of the original's, and feeds that mean the same to both."""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from graphtool.compare.workloads import Workload, seeded_feeds
from graphtool.graph.graph import Graph
from graphtool.graph.meta.mention_walk import renamed
from graphtool.graph.node import Output
from graphtool.model.signatures import SignatureTensors, find_output
from graphtool.rewrite.editing.converted_inputs import Builder, cast_array
from graphtool.rewrite.outcome import Rewritten
from graphtool.runtime.feeding.feeds import StaticShapes, checked_feed
from graphtool.runtime.feeding.random_feeds import random_value
from graphtool.runtime.session import Session
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array

Feeds = dict[str, Array]

_PICTURE = (48, 64, 3)


class PairedStep:
    """An edited signature's tensors go by their keys, and all others by their names.

    `outputs` maps each key of the workload that is still served to its new tensor. `added` are the new graph's other
    results, which have nothing to be compared with.
    """

    def __init__(self, outcome: Rewritten, workload: Workload) -> None:
        self._outcome, self.workload, new = outcome, workload, outcome.graph
        self._inputs: dict[str, str] = {}
        self.added: list[str] = []
        outputs = {key: followed(name, outcome.renamed) for key, name in workload.outputs.items()}
        if outcome.counterparts is not None and workload.signature is not None:
            outputs = {}
            if (twin := outcome.counterparts.get(workload.signature)) is not None:
                outputs = dict(twin.outputs)
                olds = ((find_output(outcome.original, workload.inputs[key]), x) for key, x in twin.inputs.items())
                self._inputs = {old.name: name for old, name in olds if old is not None}
                served = SignatureTensors(new, twin.key).outputs.values()
                self.added = [name for name in served if name not in outputs.values()]
        self.outputs = {key: name for key, name in outputs.items() if _is_value(find_output(new, name))}

    def feeds(
        self, feeds: Feeds, given: Collection[str], seed: int, run: Callable[[list[str], Feeds], list[Array]]
    ) -> tuple[Feeds, Feeds]:
        """Return the feeds of the original and of the new graph, which `run` runs. The user has `given` some of them.

        A retyped input gets values that both dtypes hold. For image files, the original gets their decoded pixels.
        """
        outcome, before, after = self._outcome, dict(feeds), Feeds()
        for name, value in feeds.items():
            new = find_output(outcome.graph, self._inputs.get(name) or followed(name, outcome.renamed))
            if new is None or name in outcome.fixed:
                continue
            old, after[new.name] = outcome.original.output(name), value
            if new.name in outcome.decoded:
                after[new.name] = value if name in given else _image_files(new, seed)
                (before[name],) = run([outcome.decoded[new.name]], {new.name: after[new.name]})
            elif old.dtype.base is not new.dtype.base and not (old.dtype.is_object or new.dtype.is_object):
                values = checked_feed(old, value, None)
                if name not in given and old.dtype.is_floating:  # Seeded floats would all be cut to zero.
                    values = random_value(name, new.dtype, values.shape, seed)
                before[name] = cast_array(cast_array(values, new.dtype), old.dtype)
                after[new.name] = cast_array(before[name], new.dtype)
        if outcome.counterparts is not None:  # An edit may need inputs that the original's step did not.
            wanted = Workload(None, {}, {name: name for name in (*self.outputs.values(), *self.added)})
            after |= seeded_feeds(outcome.graph, wanted, seed=seed, fed=after)
        return before, after


def followed(name: str, names: Mapping[str, str]) -> str:
    return names.get(name) or renamed(name, lambda node: names.get(node, node)) or name


def _is_value(tensor: Output | None) -> bool:
    return tensor is not None and tensor.dtype.kind not in ("resource", "variant", "invalid")


def _image_files(placeholder: Output, seed: int) -> Array:
    batch = tuple(1 if size is None else size for size in StaticShapes(placeholder.graph).of(placeholder) or ())
    add = Builder(Graph())
    pixels = add.constant(random_value(placeholder.name, dtypes.uint8, (*batch, *_PICTURE), seed), dtypes.uint8)
    files = add.op("EncodePng", pixels, T=dtypes.uint8)
    with Session(files.graph) as session:
        return np.asarray(session.run(files), object)
