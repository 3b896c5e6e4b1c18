"""Import and copy jobs."""

import re
from typing import Any

import tensorflow as tf

import graphtool
from tools.differential.bench import REFUSED, Bench
from tools.differential.choices import Choices, Unsuitable
from tools.differential.graphs import SETUP
from tools.differential.known import FOUND_EARLIER
from tools.differential.sides import Difference, Refusal, both_accept, ours, tf_graph, tf_results, theirs, v1
from tools.differential.steps import Trait

_PREFIXES = ("import", "import", "", "", "a/b", "a/", SETUP, "s3", "s7/", "x.1-y", "_a", "a b")


def _destination(bench: Bench) -> tf.Graph:
    """Return the graph as TensorFlow must have it to behave as graphtool does on purpose.

    It does not know the scopes of a loaded graph, and cannot run two loops that have one frame name.
    """
    graph_def = v1.GraphDef.FromString(bench.graph_def.SerializeToString())
    for node in graph_def.node:
        if "frame_name" in node.attr:
            node.attr["frame_name"].s += b"/in_destination"
    graph = tf_graph(graph_def)
    names = {node.name for node in graph_def.node}
    for scope in {name.partition("/")[0] for name in names} - names:
        graph.unique_name(scope)
    return graph


def _input_map(bench: Bench, choices: Choices) -> dict[str, str]:
    pairs = {}
    for old in choices.some(bench.tensors, choices.among(0, 1, 2, 3)):
        unsuited = [new for new in bench.tensors if not new.traits]
        if found := choices.some(unsuited if choices.chance(0.12) else bench.stand_ins(old), 1):
            pairs[old.name.removesuffix(choices.among("", ":0"))] = found[0].name
    if choices.chance(0.2):
        awaited = {text for node in bench.graph_def.node for text in node.input if text.startswith("^")}
        steady = {f"^{tensor.name.partition(':')[0]}" for tensor in bench.tensors if not tensor.traits}
        # TensorFlow would lose a new edge whose source has the name of one that is imported.
        pairs |= dict(zip(choices.some(awaited & steady, 1), choices.some(steady - awaited, 1)))
    if choices.chance(0.04):
        name = choices.one(bench.tensors).name
        pairs[choices.among("absent:0", name + "9", "^absent")] = name
    return pairs


def _tf_import(bench: Bench, into: tf.Graph, prefix: str, pairs: dict[str, str], returns: list[str]) -> list[Any]:
    with into.as_default():
        mapped = {
            old: into.get_tensor_by_name(new.removeprefix("^") + ":0" * ("^" in new)) for old, new in pairs.items()
        }
        return tf.import_graph_def(v1.GraphDef.FromString(bench.graph_def.SerializeToString()), mapped, returns, prefix)


def _described(graph_def: v1.GraphDef) -> dict[str, dict[str, Any]]:
    def facts(node: v1.NodeDef) -> dict[str, Any]:
        data = [text.removesuffix(":0") for text in node.input if not text.startswith("^")]
        attrs = {key: value for key, value in node.attr.items() if key not in ("_output_shapes", "frame_name")}
        controls = set(node.input[len(data) :])
        return {"op": node.op, "inputs": data, "control inputs": controls, "device": node.device, **attrs}

    return {node.name: facts(node) for node in graph_def.node}


def _require_same_nodes(expected: v1.GraphDef, actual: v1.GraphDef, known: set[str]) -> None:
    wanted, found = _described(expected), _described(actual)
    if odd := sorted(wanted.keys() ^ found.keys()):
        raise Difference("import: names differ", f"{[(name, name in found) for name in odd[:6]]}")
    for name in sorted(wanted.keys() - known):
        for key in sorted(wanted[name].keys() | found[name].keys()):
            if (theirs_has := wanted[name].get(key)) != (ours_has := found[name].get(key)):
                raise Difference(f"import: {key} differs", f"{name} has {ours_has!r}, not {theirs_has!r}")


def _fails_later(bench: Bench, prefix: str, pairs: dict[str, str], refusal: Refusal, expected: Any) -> bool:
    """Whether TensorFlow imports, but cannot run, the node in which graphtool found a shape conflict."""
    blamed = re.match(r"\[shape-mismatch\] node '(.*?)'", refusal.message)
    if blamed is None or isinstance(expected, Refusal):
        return False
    into = _destination(bench)
    node, setup, *inputs = _tf_import(bench, into, prefix, pairs, [blamed[1], SETUP, *bench.feeds])
    feeds = {tensor.name: value for tensor, value in zip(inputs, bench.feeds.values())} | bench.feeds
    return isinstance(tf_results(into, [node.name], feeds, [SETUP, setup.name]), Refusal)


def import_job(bench: Bench, choices: Choices) -> str:
    """Import the graph into an empty one or into itself: the nodes, the returns and the results are TensorFlow's."""
    is_empty, prefix = choices.chance(0.25), choices.choice(_PREFIXES)
    pairs = {} if is_empty else _input_map(bench, choices)
    outputs = bench.outputs(choices)
    returns = [*outputs, *bench.feeds, SETUP, *choices.among(*[[]] * 30, ["absent"], [outputs[0] + "9"])]
    into, graph = (tf.Graph(), graphtool.Graph()) if is_empty else (_destination(bench), bench.fresh_graph())
    known = set(graph.names)
    expected = theirs(_tf_import, bench, into, prefix, pairs, returns)
    actual = ours(graphtool.import_graph_def, bench.graph_def, pairs, returns, prefix, graph=graph)
    if isinstance(actual, Refusal) and _fails_later(bench, prefix, pairs, actual, expected):
        return FOUND_EARLIER
    if not both_accept("import", expected, actual):
        if set(graph.names) != known:
            raise Difference("import: a refusal changed the graph", actual.message)
        return REFUSED
    names = [element.name for element in actual]
    if names != [element.name for element in expected]:
        raise Difference("import: returns differ", f"{names}, not {[element.name for element in expected]}")
    _require_same_nodes(into.as_graph_def(), v1.GraphDef.FromString(graph.as_graph_def().SerializeToString()), known)
    fetches, setup = names[: len(outputs)], [names[-1]] if is_empty else [SETUP, names[-1]]
    inputs = zip(names[len(outputs) :], bench.feeds.values())
    feeds = {name: value for name, value in inputs if name not in pairs.values()} | ({} if is_empty else bench.feeds)
    return bench.check_written("import", choices, graph, fetches, feeds, setup, tf_results(into, fetches, feeds, setup))


def copy_job(bench: Bench, choices: Choices) -> str:
    """TensorFlow has no copy, but a copy with swaps must give what the original does when it is fed the new values."""
    targets = bench.outputs(choices, without=Trait.RANDOM)
    olds = choices.some([tensor for tensor in bench.tensors if tensor.name not in targets], choices.among(0, 1, 2, 5))
    swaps = {old.name: new.name for old in olds for new in choices.some(bench.stand_ins(old), 1)}
    values = bench.expected(list(swaps.values())) if swaps else []
    if isinstance(values, Refusal):
        raise Unsuitable
    expected = bench.expected(targets, bench.feeds | dict(zip(swaps, values)))
    graph, scope = bench.fresh_graph(), choices.among("copied", "a/b")
    copies = ours(graphtool.copy, targets, swaps, scope, graph=graph, minimal=choices.chance(0.4))
    if isinstance(copies, Refusal):
        both_accept("copy", expected, copies)
        return REFUSED
    return bench.check_written("copy", choices, graph, [copy.name for copy in copies], bench.feeds, [SETUP], expected)
