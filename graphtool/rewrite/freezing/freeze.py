"""Turning a model and its checkpoint into one graph of constants."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from graphtool.diagnostics import Diagnostic, GraphError, Severity, listing, loss
from graphtool.graph.cloning import clone_nodes
from graphtool.graph.colocation import with_colocation_within
from graphtool.graph.frames import Frames
from graphtool.graph.graph import ElementLike, Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.model.companions import has_siblings
from graphtool.model.idle_functions import drop_functions
from graphtool.model.inlining import inline_calls
from graphtool.model.signatures import SignatureTensors, default_signature_key
from graphtool.model.weights import CheckpointLike
from graphtool.ops.traits import CONSTANTS, IDENTITIES, PLACEHOLDERS
from graphtool.rewrite.editing.devices import remove_devices
from graphtool.rewrite.freezing.constant_readers import Mended, mend_readers
from graphtool.rewrite.freezing.inference_mode import Switched, statistics_updates, switch_to_inference
from graphtool.rewrite.freezing.initializers import Initializers
from graphtool.rewrite.freezing.interface import Interface, name_after_keys
from graphtool.rewrite.freezing.state_as_io import thread_state
from graphtool.rewrite.freezing.values import Values
from graphtool.rewrite.outcome import Rewritten
from graphtool.system.collector import collector_paused
from graphtool.wellformed.structure import NodeChecker, structure_faults


class Frozen(NamedTuple):
    """A frozen graph, and what its user must know."""

    graph: Graph
    variables: int  # How many became constants.
    setup: str | None  # The op to run once before the outputs, where tables must be filled.
    assets: list[Path]  # Files that the graph still reads.
    warnings: list[Diagnostic]
    outcome: Rewritten
    always_trained: bool = False  # Whether `inference` changed what no feed could have switched off.
    carried: tuple[str, ...] = ()  # The variables whose lost updates a later step would have seen.

    @property
    def tensors(self) -> tuple[dict[str, str], dict[str, str]]:
        """The names of the signature's inputs and of its outputs, by key. A graph without a signature has none."""
        key = default_signature_key(self.graph)
        signature = None if key is None else SignatureTensors(self.graph, key)
        return (signature.inputs, signature.outputs) if signature else ({}, {})


def freeze(
    graph: Graph,
    outputs: Iterable[ElementLike] = (),
    *,
    signature: str | None = None,
    checkpoint: CheckpointLike | None = None,
    name_by_keys: bool = False,
    keep_devices: bool = False,
    inference: bool = False,
    state_as_io: bool = False,
) -> Graph:
    """Return a new graph that computes the outputs from constants in place of variables, with calls inlined.

    Give `outputs`, a `signature`, or neither for the default signature. `checkpoint` defaults to the model's own.
    Tensors keep their names, unless `name_by_keys` names the signature's after its keys. Tables that the outputs use
    are filled by running the op `init_all_tables` once. With `inference`, batch norms read their moving statistics,
    and dropout and training flags go. With `state_as_io`, a variable `v` that the outputs update becomes the input `v`
    and the output `next_v`. Raises GraphError for missing keys, for weights past protobuf's 2 GB, for outputs that
    depend on updating a variable, where either option cannot be sure to be right, and if TensorFlow would refuse the
    result.

        save(freeze(load("train/model.ckpt-20.meta"), ["probs"]), "frozen.pb")
    """
    options = {"name_by_keys": name_by_keys, "keep_devices": keep_devices}
    options |= {"inference": inference, "state_as_io": state_as_io}
    return freeze_with_report(graph, outputs, signature=signature, checkpoint=checkpoint, **options).graph


@collector_paused()
def freeze_with_report(
    graph: Graph,
    outputs: Iterable[ElementLike] = (),
    *,
    signature: str | None = None,
    checkpoint: CheckpointLike | None = None,
    name_by_keys: bool = False,
    keep_devices: bool = False,
    inference: bool = False,
    state_as_io: bool = False,
    fits_one_file: bool = True,
) -> Frozen:
    """Do as `freeze` does, and also tell how to set the result up and what was lost."""
    interface = Interface(graph, outputs, signature, needs_signature=name_by_keys)
    graph = interface.graph
    needed = ancestors([*interface.outputs, *interface.inputs])
    initializers = Initializers(graph, needed)
    draft = _part_of(graph, [*needed, *initializers.kept, *(statistics_updates(needed) if inference else ())])
    _require_well_formed(draft)
    draft.meta = interface.meta()
    # A placeholder that a function ignores stays, so that the same feeds still fit.
    ends = (
        interface.outputs,
        [*interface.inputs, *(n for n in needed if n.op in PLACEHOLDERS)],
        initializers.adapt(draft),
    )
    inline_calls(draft)
    switched = Switched(draft, {}, [], {}, always_trained=False)
    if inference:
        switched = switch_to_inference(draft, [n.name for n in ends[0]], [n.name for n in (*ends[1], *ends[2])])
    draft = switched.graph
    results, inputs, setup_ops = ([draft[n.name] for n in nodes if n.name in draft] for nodes in ends)
    inputs = [node for node in inputs if Output(node).name not in switched.fixed]
    _keep_only(draft, [*results, *inputs, *setup_ops])

    variables, table_imports = Values(graph, checkpoint, initializers.assignments, fits_one_file).embed(draft)
    states = thread_state(draft, variables, results) if state_as_io else {}
    constants = [node for key, each in variables.items() if key not in states for node in each.aliases]
    results += [state.next for state in states.values()]
    mended = mend_readers(draft, constants, results)
    _refuse_stale_reads(mended, state_as_io=state_as_io)
    setup = initializers.finish(draft, [*setup_ops, *table_imports], results)
    results += interface.name_as_typed(draft)
    for resource, state in states.items():
        interface.add_state(draft, resource.name, *state)
        inputs.append(state.input)
    served = interface.tensors(draft)
    if name_by_keys:
        results += name_after_keys(draft)
    renamed = {old: new for old, new in zip(served, interface.tensors(draft)) if old != new}
    _drop_idle_control_edges(draft)
    frozen = _part_of(draft, [*inputs, *results, *filter(None, [setup])])
    if not keep_devices:
        remove_devices(frozen)
    frozen.meta = draft.meta
    setup_name = None if setup is None else setup.name
    assets = initializers.describe(frozen, setup_name)
    _require_importable(frozen)
    warnings = [*switched.warnings, *_lost_updates(mended, inference=inference)]
    if has_siblings(graph):
        warnings.append(loss("the model's other meta graphs were left out", "freeze each one by its `tags=`"))
    outcome = Rewritten(graph, frozen, switched.changes, tuple(warnings), outputs=interface.fetches, renamed=renamed)
    carried = {Output(state.input).name: Output(state.next).name for state in states.values()}
    outcome = outcome._replace(fixed=switched.fixed, steps=2 if states or mended.updated else 1, state=carried)
    lost = tuple(name for name in mended.updated if name in mended.read)
    return Frozen(frozen, len(constants), setup_name, assets, warnings, outcome, switched.always_trained, lost)


def _part_of(graph: Graph, roots: list[Node]) -> Graph:
    """Return a copy of what the roots need, with every node after its sources."""
    part = Graph()
    part.header.CopyFrom(graph.header)
    part.header.ClearField("debug_info")
    part.origin = graph.origin and graph.origin._replace(saved_model=None, position=0)
    needed = ancestors(roots)
    for name in graph.library:
        part.library.put(graph.library.definition(name))
    part.library.remove(set(graph.library) - set(graph.library.used_by(needed)))
    names = {node.name for node in needed}

    def forget_absent_colocations(_original: Node, clone: Node) -> None:
        if "_class" in clone.attrs.entries:
            clone.attrs = with_colocation_within(clone.attrs, names)

    part.adopt(clone_nodes({node: node.name for node in needed}, part, adjust=forget_absent_colocations).values())
    return part


def _keep_only(graph: Graph, roots: list[Node]) -> None:
    needed = ancestors(roots)
    graph.remove_nodes([node for node in graph if node not in needed])
    drop_functions(graph, graph.library)


def _drop_idle_control_edges(graph: Graph) -> None:
    """Waiting for a constant, or for a read of one, orders nothing; and many converters trip over control edges."""
    idle: set[Node] = set()
    for node in ancestors(graph):
        if not idle.isdisjoint(node.control_inputs):
            graph.update_node(node, control_inputs=[source for source in node.control_inputs if source not in idle])
        if (node.op in CONSTANTS or node.op in IDENTITIES or node.op == "NoOp") and idle.issuperset(node.sources()):
            idle.add(node)


def _refuse_stale_reads(mended: Mended, *, state_as_io: bool) -> None:
    if state_as_io and (lost := [name for name in mended.updated if name in mended.read]):
        message = f"the updates of {listing(lost, 10)} cannot be followed, so they cannot become outputs"
        raise GraphError("needs-variable", message, hint="keep the model unfrozen")
    if mended.stale:
        message = f"the outputs read {listing(mended.stale, 10)} after an update, which a constant cannot take"
        hint = "give `state_as_io=` to make them inputs and outputs, or keep the model unfrozen"
        raise GraphError("needs-variable", message, hint=hint)


def _lost_updates(mended: Mended, *, inference: bool) -> list[Diagnostic]:
    """Return warnings about the updates that freezing drops.

    For inference, an update that no output sees is just what should go.
    """
    if read := [name for name in mended.updated if name in mended.read]:
        message = f"later steps will differ, as the outputs read what is no longer updated: {listing(read, 5)}"
        hint = "every step starts from the checkpoint's values; `state_as_io=` makes them inputs and outputs"
    elif mended.updated and not inference:
        message = f"the frozen graph no longer updates {listing(mended.updated, 5)}"
        hint = "later steps will not differ, since no output reads them"
    else:
        return []
    return [Diagnostic("lost-update", message, hint=hint, severity=Severity.WARNING)]


def _typed_graphs(graph: Graph) -> list[Graph]:
    """Return the graph and the bodies whose types are known.

    A function that declares attrs has no types until it is called, so its body cannot be checked.
    """
    library = graph.library
    return [graph, *(library[name].body for name in library if not library.definition(name).signature.attr)]


def _require_well_formed(graph: Graph) -> None:
    """Refuse a graph whose nodes could not run.

    An unknown op may yet turn out to be unneeded, so only the result is refused for one.
    """
    faults: list[Diagnostic] = []
    for each in _typed_graphs(graph):
        checker = NodeChecker(each)
        faults += [fault for node in each for fault in checker.running_faults(node) if fault.code != "unknown-op"]
    if faults:
        raise GraphError.of(faults)


def _require_importable(graph: Graph) -> None:
    faults = [fault for each in _typed_graphs(graph) for fault in structure_faults(each)]
    if not faults:
        order = list(ancestors(graph))
        faults = [*Frames(order).faults, *Inference(graph, precise=False).cover_ordered(order).faults.values()]
    if faults:
        raise GraphError.of(faults)
