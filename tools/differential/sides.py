"""The same request put to TensorFlow and to graphtool, and the comparison of their answers."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from google.protobuf import json_format, text_format

import graphtool
from graphtool.compare.arrays import compare_arrays
from graphtool.tensors.arrays import as_array

v1 = tf.compat.v1
Feeds = Mapping[str, np.ndarray]
TOLERANCE = 5e-4


class Difference(Exception):
    """`kind` is the same for a difference and its shrunken form; `detail` says what was seen."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(f"{kind}\n    {detail}")
        self.kind, self.detail = kind, detail

    def __reduce__(self) -> tuple[Any, ...]:
        return Difference, (self.kind, self.detail)  # So that it can leave a worker process.


class Refusal(NamedTuple):
    message: str


def theirs(action: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Return what TensorFlow gives, or its Refusal."""
    try:
        return action(*arguments, **options)
    except (tf.errors.OpError, ValueError, TypeError, KeyError) as error:
        return Refusal(
            str(getattr(error, "message", error)).split("Original stack trace")[0].split("\nNode: ")[-1][:700]
        )


def ours(action: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Return what graphtool gives, or its Refusal. Any other exception is a fault, and passes through."""
    try:
        return action(*arguments, **options)
    except graphtool.GraphToolError as error:
        return Refusal(f"[{error.code}] {error}"[:700])


def both_accept(what: str, expected: Any, actual: Any) -> bool:
    """Return whether both sides accepted. Raises Difference if only one did."""
    if isinstance(expected, Refusal) and not isinstance(actual, Refusal):
        raise Difference(f"{what}: only TensorFlow refuses", expected.message)
    if isinstance(actual, Refusal) and not isinstance(expected, Refusal):
        raise Difference(f"{what}: only graphtool refuses", actual.message)
    return not isinstance(expected, Refusal)


def require_same(what: str, names: Sequence[str], expected: Any, actual: Any, tolerance: float = TOLERANCE) -> bool:
    """Return whether there were results. Floats may differ by `tolerance` times the largest of their tensor, or 1."""
    if not both_accept(what, expected, actual):
        return False
    for name, wanted, found in zip(names, expected, actual, strict=True):
        if wanted is None and found is None:
            continue
        wanted, found = as_array(wanted), as_array(found)
        if wanted.dtype != found.dtype:
            raise Difference(f"{what}: dtypes differ", f"{name} is {found.dtype}, not {wanted.dtype}")
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1) if wanted.dtype.kind in "fc" else 1
        if mismatch := compare_arrays(found, wanted, rtol=0, atol=tolerance * float(scale)):
            raise Difference(f"{what}: results differ", f"{name}: {mismatch.description}")
    return True


def tf_graph(graph_def: v1.GraphDef) -> tf.Graph:
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(v1.GraphDef.FromString(graph_def.SerializeToString()), name="")  # It edits its argument.
    return graph


def tf_session(graph: tf.Graph) -> v1.Session:
    """Return a session that runs the graph as it is written, on one thread."""
    config = v1.ConfigProto(allow_soft_placement=True, operation_timeout_in_ms=2000)
    config.intra_op_parallelism_threads = config.inter_op_parallelism_threads = 1
    config.graph_options.place_pruned_graph = True
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    return v1.Session(graph=graph, config=config)


def run_steps(session: Any, fetches: Sequence[str], feeds: Feeds, setup: Sequence[str], steps: int) -> list[Any]:
    """Return the results of the last of some steps."""
    if setup:
        session.run(list(setup))
    return [session.run(list(fetches), feeds) for _ in range(steps)][-1]


def tf_results(graph: tf.Graph, fetches: Sequence[str], feeds: Feeds, setup: Sequence[str], steps: int = 1) -> Any:
    with tf_session(graph) as session:
        return theirs(run_steps, session, fetches, feeds, setup, steps)


def our_results(
    graph: graphtool.Graph, fetches: Sequence[str], feeds: Feeds, setup: Sequence[str], steps: int = 1
) -> Any:
    return ours(lambda: run_steps(graphtool.Session(graph, max_iterations=2000), fetches, feeds, setup, steps))


def read_graph_def(path: Path) -> v1.GraphDef:
    """Read a file with TensorFlow's own message classes."""
    if path.suffix == ".pb":
        return v1.GraphDef.FromString(path.read_bytes())
    parser = {".pbtxt": text_format, ".json": json_format}[path.suffix]
    return parser.Parse(path.read_text("utf-8"), v1.GraphDef())


def require_loadable(what: str, graph_def: v1.GraphDef) -> tf.Graph:
    loaded = theirs(tf_graph, graph_def)
    if isinstance(loaded, Refusal):
        raise Difference(f"{what}: TensorFlow cannot load the written file", loaded.message)
    return loaded
