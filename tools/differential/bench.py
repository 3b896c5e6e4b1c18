"""One random graph with all that its jobs share."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import tensorflow as tf

import graphtool
from tools.differential.choices import Choices, Unsuitable
from tools.differential.graphs import SETUP, Sample, Tensor
from tools.differential.sides import (
    Feeds,
    Refusal,
    our_results,
    ours,
    read_graph_def,
    require_loadable,
    require_same,
    run_steps,
    tf_graph,
    tf_results,
    tf_session,
    theirs,
    v1,
)
from tools.differential.steps import Trait

AGREED, REFUSED = "same results", "both refuse"


def verdict(has_results: bool) -> str:
    return AGREED if has_results else REFUSED


class Bench:
    def __init__(self, sample: Sample, folder: Path) -> None:
        self.sample, self.folder = sample, folder
        self.graph_def, self.feeds, self.tensors = sample.graph_def, sample.feeds, sample.tensors
        self._parts: dict[tuple[str, ...], bytes] = {}
        # Only a new session starts a random stream afresh.
        self._is_random = any(Trait.RANDOM in tensor.traits for tensor in self.tensors)

    @cached_property
    def imported(self) -> tf.Graph:
        """The graph as TensorFlow sees it in a file, without what its Python front end knew besides."""
        return tf_graph(self.graph_def)

    @cached_property
    def graph(self) -> graphtool.Graph:
        """For the jobs that must leave it as it is."""
        return self.fresh_graph()

    def part(self, outputs: Sequence[str]) -> v1.GraphDef:
        """Return what some outputs need, with SETUP."""
        names = (SETUP, *(name.partition(":")[0] for name in outputs))
        if names not in self._parts:
            self._parts[names] = v1.graph_util.extract_sub_graph(self.graph_def, list(names)).SerializeToString()
        return v1.GraphDef.FromString(self._parts[names])

    def fresh_graph(self) -> graphtool.Graph:
        return graphtool.Graph.from_graph_def(self.graph_def)

    @cached_property
    def meta_file(self) -> Path:
        """A MetaGraph with a checkpoint beside it."""
        with self.sample.graph.as_default():
            if not v1.global_variables():
                v1.Variable(0, name="step")
            saver, initialize = v1.train.Saver(), v1.global_variables_initializer()
            with tf_session(self.sample.graph) as session:
                session.run(initialize)
                return Path(saver.save(session, str(self.folder / "model"), write_state=False) + ".meta")

    def outputs(self, choices: Choices, *, without: Trait = Trait.NONE) -> list[str]:
        usable = [tensor for tensor in self.tensors if not tensor.traits & without]
        if not usable:
            raise Unsuitable
        return [tensor.name for tensor in choices.some(usable, choices.among(1, 2, 4, 8))]

    def stand_ins(self, old: Tensor) -> list[Tensor]:
        """Return the tensors that can take another's place and leave results that are fit to compare."""
        barred = Trait.UPDATES | Trait.RANDOM | (Trait.ROUNDED & ~old.traits)
        return [
            new for new in self.tensors if (new.dtype, new.dims) == (old.dtype, old.dims) and not new.traits & barred
        ]

    def expected(self, fetches: Sequence[str], feeds: Feeds | None = None, steps: int = 1) -> Any:
        """Return what TensorFlow gives after SETUP, in as few sessions and steps as will do."""
        if feeds is None and self._values:
            return [self._values[name] for name in fetches]
        request = fetches, self.feeds if feeds is None else feeds, [SETUP], steps
        return tf_results(self.imported, *request) if self._is_random else theirs(run_steps, self._session, *request)

    def actual(self, fetches: Sequence[str], feeds: Feeds, steps: int) -> Any:
        request = fetches, feeds, [SETUP], steps
        return our_results(self.graph, *request) if self._is_random else ours(run_steps, self._our_session, *request)

    @cached_property
    def _our_session(self) -> graphtool.Session:
        return graphtool.Session(self.graph)

    @cached_property
    def _session(self) -> v1.Session:
        return tf_session(self.imported)

    @cached_property
    def _values(self) -> dict[str, Any]:
        names = [tensor.name for tensor in self.tensors]
        values = self.expected(names, self.feeds)
        return {} if isinstance(values, Refusal) else dict(zip(names, values))

    def written(self, choices: Choices, graph: graphtool.Graph) -> v1.GraphDef:
        path = self.folder / ("written" + choices.among(*[".pb"] * 60, ".pbtxt", ".json"))
        graphtool.save(graph, path)
        return read_graph_def(path)

    def check_written(
        self,
        what: str,
        choices: Choices,
        graph: graphtool.Graph,
        fetches: Sequence[str],
        feeds: Feeds,
        setup: Sequence[str],
        expected: Any,
    ) -> str:
        """TensorFlow must load the graph once it is saved, and both must get the expected results from it."""
        loaded = require_loadable(what, self.written(choices, graph))
        feeds = {name: value for name, value in feeds.items() if graph.get(name.partition(":")[0])}
        require_same(f"{what}, run by TensorFlow", fetches, expected, tf_results(loaded, fetches, feeds, setup))
        return verdict(require_same(what, fetches, expected, our_results(graph, fetches, feeds, setup)))
