"""Steps that keep a model's results, or a part of them, and steps that give it another checkpoint."""

from tools.differential.models.description import (
    DEFAULT,
    Layer,
    Signature,
    ancestors,
    tables_of,
    variables_of,
)
from tools.differential.models.judging import require_keys
from tools.differential.models.loaders import meta_graph, signatures_in
from tools.differential.models.pool import is_meta
from tools.differential.models.session import Session, require
from tools.differential.sides import Difference


def convert(session: Session) -> None:
    session.apply("convert")


def convert_through_meta(session: Session) -> None:
    require(not session.model.files)  # A .meta file has no assets.
    session.model.path = session.write("convert", session.model.path, suffix=".meta")
    session.apply("convert")
    session.model.own_must_stay = False


def convert_to_one_signature(session: Session) -> None:
    model = session.model
    require(len(model.signatures) > 1)
    session.apply("convert", "--signature", key := session.pick(model.signatures))
    model.signatures = {key: model.signatures[key]}


def convert_with_checkpoint(session: Session) -> None:
    require(session.is_untouched)
    twin = session.base(session.first ^ 1)
    session.apply("convert", "--checkpoint", twin.path / "model" if is_meta(twin) else twin.path)
    for ours, theirs in zip(variables_of(session.model.layers()), variables_of(twin.layers()), strict=True):
        ours.value = theirs.value


def set_checkpoint(session: Session, *, average: bool = False) -> None:
    variable, path = session.pick(session.variables()), session.model.path
    value, text = session.new_value(variable)
    checkpoint = session.write("checkpoint", "set", path, f"{variable.name}={text}")
    if average:
        checkpoint = session.write("checkpoint", "average", path, checkpoint)
    session.apply("convert", "--checkpoint", checkpoint)
    variable.value = (variable.value + value) / 2 if average else value


def average_checkpoints(session: Session) -> None:
    set_checkpoint(session, average=True)


def repair(session: Session) -> None:
    session.apply("repair")


def optimize(session: Session) -> None:
    session.apply("optimize")
    session.forget_names()


def compute_in_float32(session: Session) -> None:
    require(any(layer.op == "half" for layer in session.model.served()))
    session.apply("optimize", "--pass", "float32-compute")
    session.forget_names()
    for layer in session.model.layers():
        layer.op = "tanh" if layer.op == "half" else layer.op  # Which brings back the strict tolerance.


def drop_unused_variables(session: Session) -> None:
    session.apply("optimize", "--pass", "drop-unused-variables")
    session.forget_names()


def _freeze(session: Session, key: str, *options: str) -> None:
    model = session.model
    session.apply("freeze", *options, *([] if key == DEFAULT else ["--signature", key]))
    for variable in variables_of(model.layers()):
        variable.name, variable.kind = None, "constant"
    for table in tables_of(model.layers()):  # A vocabulary moves into the graph.
        table.kind, table.file = "constant" if table.kind == "file" else table.kind, None
    model.files = set()
    model.signatures, model.is_stateful, model.has_refs = {key: model.signatures[key]}, False, False
    session.forget_names()


def freeze(session: Session) -> None:
    require(not session.model.is_stateful)
    _freeze(session, session.signature()[0])


def freeze_for_inference(session: Session) -> None:
    require(not session.model.is_stateful)
    _freeze(session, session.signature()[0], "--inference")


def freeze_with_state_as_io(session: Session) -> None:
    key, signature, _ = session.signature()
    updates = [layer for layer in signature.layers() if layer.op == "accumulate"]
    require(len(session.model.kinds) == len(updates) == 1)
    (layer,) = updates
    name = layer.variables["total"].name
    require(name == "total")
    _freeze(session, key, "--state-as-io")
    signature.inputs[name] = before = Layer("input", form="state")
    signature.outputs[f"next_{name}"] = after = Layer("add_mean", (before, *layer.inputs), form="state")
    layer.become("add", *layer.inputs, after)


def extract(session: Session) -> None:
    """The signatures that stay whole stay. If none does, the part gets one, whose input has the key of its node."""
    model = session.model
    require(not model.is_stateful)
    key, signature, options = session.signature()
    require(all(layer.op == "input" for layer in signature.inputs.values()))
    outputs, cuts = {session.spelt(name, key): layer for name, layer in signature.outputs.items()}, []
    if is_part := session.choices.chance(0.7):
        end = session.pick(session.named(signature))
        outputs = {end.name: end}
        cuts = [session.pick(session.named(signature, end.inputs))] if session.choices.chance(0.5) else []
        needed = [layer for layer in ancestors([end], cuts) if layer.op == "input" or layer in cuts]
        require(len(needed) == 1 and (cuts or len(signature.inputs) == 1))
    ends = [*(("--output", name) for name in outputs), *(("--input", layer.name) for layer in cuts)]
    session.apply("extract", *(word for end in ends for word in end), *options)
    written = signatures_in(meta_graph(model.path))
    if is_part and DEFAULT in written and set(written[DEFAULT].outputs) == set(outputs):
        if len(written[DEFAULT].inputs) != 1:
            raise Difference("extract takes more than it needs", f"{sorted(written[DEFAULT].inputs)}")
        needed[0].become("input")
        model.signatures = {DEFAULT: Signature(dict(zip(written[DEFAULT].inputs, needed)), outputs)}
    else:
        whole = {
            name: each for name, each in model.signatures.items() if name in written or (name == key and not is_part)
        }
        require_keys("the signatures of the part", whole or [DEFAULT], written)
        model.signatures = whole
    model.own_must_stay = False
    kept = tables_of(model.served())
    for table in tables_of(model.layers()):
        table.file = table.file if table in kept else None


STEPS = {
    "convert": (convert, 1),
    "convert through .meta": (convert_through_meta, 3),
    "convert --signature": (convert_to_one_signature, 2),
    "convert --checkpoint": (convert_with_checkpoint, 4),
    "checkpoint set": (set_checkpoint, 2),
    "checkpoint average": (average_checkpoints, 2),
    "repair": (repair, 2),
    "optimize": (optimize, 4),
    "optimize --pass float32-compute": (compute_in_float32, 8),
    "optimize --pass drop-unused-variables": (drop_unused_variables, 3),
    "freeze": (freeze, 3),
    "freeze --inference": (freeze_for_inference, 2),
    "freeze --state-as-io": (freeze_with_state_as_io, 15),
    "extract": (extract, 7),
}
