"""Adding signatures by any of the names that a model has for its tensors."""

from collections.abc import Collection, Iterable, Mapping

from graphtool import proto
from graphtool.graph.effects import leads_to_effect
from graphtool.graph.graph import ElementLike, Graph
from graphtool.graph.meta.mentions import tensor_names
from graphtool.graph.names import free_name, split_name
from graphtool.graph.node import Output
from graphtool.graph.traversal import descendants
from graphtool.inference.engine import Inference
from graphtool.model.assets import asset_tensors
from graphtool.model.names import Names
from graphtool.model.signatures import (
    DEFAULT_SIGNATURE,
    SignatureTensors,
    default_signature_key,
    find_output,
    needed_for,
    put_signature,
    remove_input,
    signature_keys,
    tensor_info,
    unfed_placeholders,
)
from graphtool.ops.traits import PLACEHOLDERS, V1_CONTROL_FLOW


def add_signature(
    graph: Graph, inputs: Mapping[str, ElementLike], outputs: Mapping[str, ElementLike], key: str = DEFAULT_SIGNATURE
) -> None:
    """Add or replace a signature, by which a server calls the model. Both mappings go from keys to tensors.

    A tensor may be named by a key of the signature that is replaced, or else of the default one, or by its name inside
    a function. Raises GraphError, and then changes nothing, for a wrong name, and if the outputs need a placeholder
    that is not among the inputs.

        add_signature(graph, {"image": "x"}, {"features": "pool/Mean"}, "embed")
    """
    fed, fetched = (
        [x if isinstance(x, str) else graph.element(x).name for x in side.values()] for side in (inputs, outputs)
    )
    in_use = key if key in signature_keys(graph) else None
    is_plain = all(
        x in graph and graph[x].op != "VarHandleOp" for x in (split_name(name)[0] for name in (*fed, *fetched))
    )
    for each in [graph] if is_plain else [graph.clone(), graph]:  # Inlining cannot be undone, so it is tried first.
        names = Names(each, in_use)
        places = names.all_places(fed, "inputs"), names.all_places(fetched, "outputs")
        taken, given = names.top_level_names(places[0]), names.top_level_names(places[1], values=True)
        if not is_plain:
            given = _freed_from_other_results(each, list(map(each.output, taken)), list(map(each.output, given)))
        put_signature(each, dict(zip(inputs, taken)), dict(zip(outputs, given)), key)


def _freed_from_other_results(graph: Graph, fed: list[Output], fetched: list[Output]) -> list[str]:
    """Return the outputs' names. If they would need further inputs, each result of an opened call first gets a node.

    The IdentityN that stands for such a call waits for all its results, also for those that start before the cut.
    """
    moves: dict[Output, Output] = {}
    if unfed_placeholders(fetched, [*fed, *asset_tensors(graph)]):
        needed, inputs = needed_for(fetched, fed), {*fed, *input_keys(graph)}
        waited_for = descendants(node for node in needed if node.op in V1_CONTROL_FLOW or leads_to_effect(node))
        for node in needed:
            if node.op == "IdentityN" and node not in waited_for and inputs.isdisjoint(node.outputs):
                for old, value in zip(node.outputs, node.inputs):
                    name, attrs = graph.unique_name(f"{node.name}/output_{old.port}"), {"T": old.dtype}
                    moves[old] = Output(graph.add_node(name, "Identity", [value], attrs, node.control_inputs))
        graph.redirect(moves)
    return [moves.get(tensor, tensor).name for tensor in fetched]


def input_keys(graph: Graph) -> dict[Output, str]:
    """Return the key of each tensor that a signature takes, by preference the default signature's."""
    keys: dict[Output, str] = {}
    for signature in sorted(signature_keys(graph), key=lambda key: key != default_signature_key(graph)):
        for key, name in SignatureTensors(graph, signature).inputs.items():
            if (tensor := find_output(graph, name)) is not None:
                keys.setdefault(tensor, key)
    return keys


def refit_inputs(
    graph: Graph,
    signature: proto.SignatureDef,
    cut: Collection[str],
    keys: Mapping[Output, str],
    given: Iterable[Output] = (),
) -> None:
    """Make a signature take what its outputs need after some edges have moved.

    The inputs whose keys are `cut` go, if nothing needs them any more. Each placeholder that is newly needed joins,
    under its key in `keys` or else its name. `given` are further tensors that need no input.
    """

    def tensors(infos: Iterable[proto.TensorInfo]) -> list[Output]:
        return [tensor for info in infos for name in tensor_names(info) if (tensor := find_output(graph, name))]

    outputs, fed = tensors(signature.outputs.values()), tensors(signature.inputs.values())
    needed = needed_for(outputs, [*fed, *asset_tensors(graph), *given])
    read = {*outputs, *(tensor for node in needed for tensor in node.inputs)}
    for key in cut:
        if read.isdisjoint(tensors([signature.inputs[key]])):
            remove_input(signature, key)
    inference = Inference(graph)
    for node in needed:
        if node.op in PLACEHOLDERS and (not node.inputs or Output(node) in keys):
            key = free_name(keys.get(Output(node), node.name), signature.inputs)
            signature.inputs[key].CopyFrom(tensor_info(Output(node), inference))
