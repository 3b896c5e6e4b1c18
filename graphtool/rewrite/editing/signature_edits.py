"""Changing a model's set of signatures, and the keys of the one in use."""

from collections.abc import Collection, Iterable, Mapping
from copy import deepcopy

from graphtool import proto
from graphtool.compare.workloads import always_computed
from graphtool.diagnostics import GraphError, did_you_mean, listing
from graphtool.graph.names import CONTROL
from graphtool.graph.node import Output
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.model.names import Place, Side
from graphtool.model.object_graph.traces import review_default_signature, traces_kept_true
from graphtool.model.serving import input_keys, refit_inputs
from graphtool.model.signatures import (
    DEFAULT_SIGNATURE,
    PREDICT,
    SignatureTensors,
    callable_signatures,
    remove_signatures,
    require_legal_key,
    served_nodes,
    signature_keys,
    store_signature,
    tensor_info,
)
from graphtool.ops.traits import PLACEHOLDERS
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.editing.targets import Targets
from graphtool.rewrite.outcome import Counterpart

_SIDES: tuple[Side, ...] = ("inputs", "outputs")
_FIXED_FORMS = ("tensorflow/serving/classify", "tensorflow/serving/regress")


class SignatureEdits:
    """Judges all keys first, against the model as it was. The changes follow in steps, between those of nodes."""

    def __init__(self, draft: Draft, targets: Targets, renamed: Mapping[str, str], dropped: Collection[str]) -> None:
        self._draft, self._targets, self._graph = draft, targets, draft.graph
        known = signature_keys(self._graph)
        for key in (*renamed, *dropped):
            if key not in known:
                hint = f"it has {listing(known, 20) or 'none'}"
                raise GraphError("unknown-signature", f"the model has no signature {key!r}", hint=hint)
        for key in renamed.values():
            require_legal_key(key)
        self._signatures = _new_keys(known, renamed, dropped, (), "the model", "signature")
        self._keys: dict[Side, dict[str, str]] = {}  # From the old keys that stay to their new ones.
        self._added: dict[str, Place] = {}
        self._outputs: dict[str, Output] = {}

    def plan_keys(self, added: Mapping[str, str], dropped: Collection[str], renamed: Mapping[str, str]) -> None:
        """Check and note the changes to a signature's keys.

        A renamed key means the input and the output that have it, unless "input:" or "output:" comes before it.
        """
        if not (added or dropped or renamed):
            return
        signature = signature_in_use(self._targets)
        definition, owner = signature.definition, f"signature {signature.key!r}"
        if signature.key not in self._signatures:
            raise GraphError(
                "bad-argument", f"{owner} is both changed and dropped", hint="choose one with `signature=`"
            )
        known = [*definition.inputs, *definition.outputs]
        moves: dict[Side, dict[str, str]] = {side: {} for side in _SIDES}
        for text, new in renamed.items():
            meant = {side: text if text in known else text.removeprefix(f"{side[:-1]}:") for side in _SIDES}
            if not (sides := [side for side in _SIDES if meant[side] in getattr(definition, side)]):
                raise _no_such_key(owner, "key", text, known)
            for side in sides:
                moves[side][meant[side]] = new
        for key in dropped:
            if key not in definition.outputs:
                raise _no_such_key(owner, "output", key, definition.outputs)
        self._keys["inputs"] = _new_keys(definition.inputs, moves["inputs"], (), (), owner, "input")
        self._keys["outputs"] = _new_keys(definition.outputs, moves["outputs"], dropped, added, owner, "output")
        if not (self._keys["outputs"] or added):
            hint = "add another with `add_outputs=`, or use `drop_signatures=`"
            raise GraphError("bad-signature", f"{owner} would have no output without {listing(dropped)}", hint=hint)
        self._added = {key: self._targets.one(name) for key, name in added.items()}

    def open_calls(self) -> None:
        """Bring the new outputs to the top level, where no other edit may remove them."""
        graph = self._graph
        for key, place in self._added.items():
            if place.port == CONTROL or not place.node.outputs:
                raise GraphError("bad-signature", f"the output {key!r} would be no tensor", place.node.location)
            tensor = graph.output(self._targets.top_level_names([place], values=True)[0])
            if tensor not in always_computed(ancestors([tensor.node])):
                is_handle = tensor.dtype.kind in ("resource", "variant")
                why = f"it is a {tensor.dtype} handle" if is_handle else "it lies in a branch or a loop"
                raise GraphError("not-fetchable", f"it cannot be the output {key!r}: {why}", place.node.location)
            self._outputs[key] = tensor
            self._draft.wanted.add(tensor)
            self._draft.kept.add(tensor.node)

    def change_keys(self) -> None:
        """Change the signature in use, and drop the signatures that go."""
        if self._keys:
            self._change(signature_in_use(self._targets))
        dropped = [key for key in signature_keys(self._graph) if key not in self._signatures]
        remove_signatures(self._graph, dropped)
        self._draft.note("dropped signatures", *dropped)

    def rename_signatures(self) -> None:
        moved = {old: new for old, new in self._signatures.items() if old != new}
        if moved:
            old = {key: deepcopy(SignatureTensors(self._graph, key).definition) for key in moved}
            with traces_kept_true(self._graph):
                remove_signatures(self._graph, moved)
                for key, new in moved.items():
                    store_signature(self._graph, new, old[key])
            if DEFAULT_SIGNATURE in moved.values() and DEFAULT_SIGNATURE not in moved:
                review_default_signature(self._graph, self._draft.original)
            self._draft.note("renamed signatures", *(f"{key} to {new}" for key, new in moved.items()))

    def counterparts(self) -> dict[str, Counterpart]:
        """Return what became of each signature that stays."""
        in_use, found = self._targets.signature, {}
        for key in filter(lambda key: self._signatures[key] in signature_keys(self._graph), self._signatures):
            old, new = SignatureTensors(self._draft.original, key), SignatureTensors(self._graph, self._signatures[key])
            keys = self._keys if in_use is not None and key == in_use.key else {}
            found[key] = Counterpart(new.key, *(_followed(old, new, side, keys.get(side)) for side in _SIDES))
        return found

    def _change(self, signature: SignatureTensors) -> None:
        graph, draft, definition = self._graph, self._draft, signature.definition
        served, keys, old = served_nodes(graph, [signature.key]), input_keys(graph), proto.SignatureDef()
        old.CopyFrom(definition)
        for field, side in (("inputs", _SIDES[0]), ("defaults", _SIDES[0]), ("outputs", _SIDES[1])):
            definition.ClearField(field)
            for key, value in sorted(getattr(old, field).items()):
                # An input that a swap has added is in no plan.
                if (new := self._keys[side].get(key, key if side == "inputs" else None)) is None:
                    draft.note("dropped outputs", key)
                    continue
                if new in getattr(definition, field):
                    raise GraphError("duplicate-name", f"signature {signature.key!r} would have two inputs {new!r}")
                getattr(definition, field)[new].CopyFrom(value)
                draft.note("renamed keys", *([f"{key} to {new}"] if new != key else []))
        inference = Inference(graph)
        for key, tensor in self._outputs.items():
            definition.outputs[key].CopyFrom(tensor_info(as_result(draft, tensor), inference))
            draft.note("added outputs", key)
        if self._outputs:
            fit_inputs(draft, signature.key, (), {x: key for x, key in keys.items() if x.node not in served})
        if (set(old.inputs), set(old.outputs)) != (set(definition.inputs), set(definition.outputs)):
            free_form(draft, signature.key)


def signature_in_use(targets: Targets) -> SignatureTensors:
    """Return the signature that the edits apply to. Raises GraphError if there is none."""
    if targets.signature is not None:
        return targets.signature
    if keys := signature_keys(targets.graph):
        hint = f"choose one of {listing(keys, 20)} with `signature=`"
        raise GraphError("unknown-signature", "the model has no default signature", hint=hint)
    hint = "add one with `add_signature`"
    raise GraphError("unknown-signature", "the model has no signature to change", hint=hint)


def as_result(draft: Draft, tensor: Output) -> Output:
    """Return a tensor that a signature can give, and keep it. C++ fetches nothing that it feeds, nor Python a ref."""
    graph = draft.graph
    if tensor.dtype.is_ref or tensor.node in draft.fed or tensor.node.op in PLACEHOLDERS:
        name = graph.unique_name(f"{tensor.node.name}/value")
        tensor = Output(graph.add_node(name, "Identity", [tensor], {"T": tensor.dtype.base}))
    draft.wanted.add(tensor)
    draft.kept.add(tensor.node)
    return tensor


def fit_inputs(draft: Draft, key: str, cut: Collection[str], keys: Mapping[Output, str]) -> None:
    """Do as `refit_inputs` does, and tell of it."""
    definition = callable_signatures(draft.graph)[key]
    before = set(definition.inputs)
    refit_inputs(draft.graph, definition, cut, keys)
    draft.note("added inputs", *(f"{name}@{key}" for name in sorted(set(definition.inputs) - before)))
    draft.note("dropped inputs", *(f"{name}@{key}" for name in sorted(before - set(definition.inputs))))
    if before != set(definition.inputs):
        free_form(draft, key)


def free_form(draft: Draft, key: str) -> None:
    """Turn a Classify or Regress signature into one for Predict, with a warning.

    A server's Classify and Regress calls demand fixed keys and dtypes, so a signature with others is for Predict.
    """
    definition = callable_signatures(draft.graph)[key]
    if definition.method_name in _FIXED_FORMS:
        method = definition.method_name.rpartition("/")[2]
        draft.warn("lost-mention", f"signature {key!r} no longer has the form that {method} needs, and is for predict")
        definition.method_name = PREDICT


def _new_keys(
    known: Iterable[str],
    renamed: Mapping[str, str],
    dropped: Collection[str],
    added: Iterable[str],
    owner: str,
    noun: str,
) -> dict[str, str]:
    """Return the new key of each that stays. Raises GraphError if two would be the same."""
    for key in renamed.keys() & set(dropped):
        raise GraphError("bad-argument", f"the {noun} {key!r} is both renamed and dropped")
    keys = {key: renamed.get(key, key) for key in sorted(known) if key not in dropped}
    taken: dict[str, str] = {}
    for origin, key in [*((repr(old), new) for old, new in keys.items()), *(("a new one", key) for key in added)]:
        if not key:
            raise GraphError("bad-signature", f"the key of an {noun} cannot be empty")
        if taken.setdefault(key, origin) != origin:
            message = f"{owner} would have two {noun}s with the key {key!r}: {taken[key]} and {origin}"
            raise GraphError("duplicate-name", message, hint="choose another key, or rename or drop the other one")
    return keys


def _no_such_key(owner: str, noun: str, key: str, known: Iterable[str]) -> GraphError:
    keys = sorted(set(known))
    hint = "; ".join(filter(None, [f"its {noun}s are {listing(keys, 20)}", did_you_mean(key, keys)]))
    return GraphError("unknown-name", f"{owner} has no {noun} {key!r}", hint=hint)


def _followed(
    old: SignatureTensors, new: SignatureTensors, side: Side, keys: Mapping[str, str] | None
) -> dict[str, str]:
    """Return the new tensor for each old key, or part of a composite tensor's key, that still has one."""
    whole, tensors, found = getattr(old.definition, side), getattr(new, side), {}
    for part in getattr(old, side):
        key = max((key for key in whole if f"{part}/".startswith(f"{key}/")), key=len)
        new_key = key if keys is None else keys.get(key)
        if new_key is not None and (name := tensors.get(new_key + part.removeprefix(key))):
            found[part] = name
    return found
