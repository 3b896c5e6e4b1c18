"""Steps that import and chain models."""

from copy import deepcopy
from itertools import pairwise

from tools.differential.models.description import (
    DEFAULT,
    Layer,
    Model,
    Signature,
    tables_of,
    variables_of,
    with_suffix,
)
from tools.differential.models.session import KEYWORD, Session, may_lack_objects, pairs, require


def _move_under(model: Model, prefix: str) -> None:
    model.top_level, model.scopes = {}, {prefix}
    for variable in variables_of(model.layers()):
        variable.name = variable.name and f"{prefix}/{variable.name}"


def _absorb(model: Model, other: Model) -> None:
    """Merge all but the signatures."""
    clashing = model.files & other.files
    # An equal file may be shared by both, and another is renamed.
    for table in tables_of(other.layers()):
        if table.file in clashing:
            for ours in tables_of(model.layers()):
                ours.file = None if ours.words == table.words else ours.file
            table.file = None
    model.files |= other.files
    model.scopes |= other.scopes
    model.kinds += other.kinds
    model.abilities &= other.abilities
    model.is_stateful |= other.is_stateful
    model.has_refs |= other.has_refs
    model.own_must_stay &= not model.has_refs  # An object graph cannot hold a ref variable.


def _require_loadable_together(*models: Model) -> None:
    has_keyword = any(KEYWORD in signature.inputs for model in models for signature in model.signatures.values())
    require(not (has_keyword and any(map(may_lack_objects, models))))


def _prefix(session: Session) -> tuple[str, list[str]]:
    wanted = session.choices.among("import", "import", "net", "a/b")
    return with_suffix(wanted, session.model.scopes), [] if wanted == "import" else ["--name", wanted]


def _import(session: Session, other: Model, into: Model, *options: str, share: bool = False) -> None:
    _require_loadable_together(other, into)
    prefix, naming = _prefix(session)
    if into is not session.model:
        prefix, naming = "outer", ["--name", "outer"]
    source = session.servable(other, may_be_meta=session.choices.chance(0.5))
    into.path = session.write("import", source, "--into", session.servable(into), *naming, *options)
    ours = {x.name: x for x in variables_of(into.layers()) if x.name and x.kind == "resource"} if share else {}
    for layer in other.layers():
        layer.variables = {role: ours.get(variable.name, variable) for role, variable in layer.variables.items()}
    for variable in variables_of(other.layers()):
        if variable not in ours.values():
            variable.name = None if share else variable.name and f"{prefix}/{variable.name}"
    other.scopes = {prefix}
    _absorb(into, other)
    taken = {*into.signatures, *other.signatures}
    for key, signature in sorted(other.signatures.items()):
        taken.add(key := with_suffix(key, taken) if key in into.signatures else key)
        into.signatures[key] = signature
    session.model = into


def _two_models(session: Session) -> list[Model]:
    return session.choices.sample([session.model, session.base()], 2)


def import_prefixed(session: Session) -> None:
    prefix = session.choices.among("import", "net", "a/b")
    session.apply("import", "--name", prefix)
    _move_under(session.model, prefix)


def import_beside(session: Session) -> None:
    _import(session, *_two_models(session))


def import_itself(session: Session) -> None:
    _import(session, deepcopy(session.model), session.model)


def import_sharing_state(session: Session) -> None:
    """A twin has the same names and other values, so that it shows whose values are used."""
    model = session.model
    require(not model.is_stateful)
    require(all(variable.name or variable.kind == "constant" for variable in variables_of(model.layers())))
    other = session.base(session.first ^ 1) if session.is_untouched else deepcopy(model)
    traces = list(zip(model.layers(), other.layers(), strict=True))
    _import(session, other, model, "--share-state", share=True)
    if not set(variables_of(other.layers())).isdisjoint(variables_of(ours for ours, _ in traces)):
        for ours, theirs in traces:  # On the same variables, they are two traces of one model.
            theirs.origin = ours.origin


def import_mapped(session: Session) -> None:
    other, into = _two_models(session)
    require(other.default and into.default and not into.signatures[into.default].is_loose)
    key, fed = session.pick(other.signatures[other.default].inputs.items())
    require(fed.op == "input")
    require(
        all(not x.is_loose and (fed in x.inputs.values()) == (fed in x.layers()) for x in other.signatures.values())
    )
    front = into.signatures[into.default]
    require(all(layer.op == "input" for layer in front.inputs.values()))
    # A function's result needs all that the function takes, so only with one input is it clear what an output needs.
    offered = {**(front.outputs if len(front.inputs) == 1 else {}), **front.inputs}
    given_key, given = session.pick((name, x) for name, x in offered.items() if x.form == fed.form)
    require(not (given_key in front.inputs and given_key in front.outputs))
    require(given.op == "input" or not into.is_stateful)
    needed = {given_key: given} if given.op == "input" and given_key in front.inputs else front.inputs
    mapping = {session.spelt(key, other.default, other): session.spelt(given_key, into.default, into)}
    _import(session, other, into, *pairs("--map", mapping))
    fed.become("identity", given)
    for signature in other.signatures.values():
        if fed in signature.inputs.values():
            signature.inputs = {name: layer for name, layer in signature.inputs.items() if layer is not fed}
            signature.inputs |= {with_suffix(name, signature.inputs): layer for name, layer in needed.items()}


def _joints(
    signatures: list[Signature], mapping: dict[str, str]
) -> tuple[dict[Layer, Layer], dict[str, Layer], dict[str, Layer]]:
    """Return what feeds each connected input, the open inputs, and the outputs of all models but the last."""
    joints, still_open, earlier, used = {}, dict(signatures[0].inputs), {}, set()
    for before, after in pairwise(signatures):
        earlier |= before.outputs
        feeding = {key: before.outputs[key] for key in after.inputs if key in before.outputs}
        for key in mapping.keys() & after.inputs.keys():
            require(mapping[key] in before.outputs)
            feeding[key] = before.outputs[mapping[key]]
            used.add(key)
        if not feeding:
            require(len(before.outputs) == len(after.inputs) == 1)
            feeding = dict(zip(after.inputs, before.outputs.values()))
        require(all(after.inputs[key].form == given.form for key, given in feeding.items()))
        joints |= {after.inputs[key]: given for key, given in feeding.items()}
        for key in sorted(after.inputs.keys() - feeding):
            require(f"{key}_1" not in after.inputs)  # Or the keys would depend on the order.
            still_open[with_suffix(key, still_open)] = after.inputs[key]
    require(used == mapping.keys())
    return joints, still_open, earlier


def chain(session: Session) -> None:
    choices = session.choices
    models = [session.model, deepcopy(session.model) if choices.chance(0.1) else session.base()]
    models += [session.base()] if choices.chance(0.2) else []
    choices.shuffle(models)
    _require_loadable_together(*models)
    require(all(model.default and not model.signatures[model.default].is_loose for model in models))
    signatures, mapping = [model.signatures[model.default] for model in models], {}
    for before, after in pairwise(signatures):
        is_clear = before.outputs.keys() & after.inputs.keys() or len(before.outputs) == len(after.inputs) == 1
        if not is_clear or choices.chance(0.15):
            mapping[session.pick(after.inputs)] = session.pick(before.outputs)
    joints, inputs, earlier = _joints(signatures, mapping)
    outputs, options = dict(signatures[-1].outputs), pairs("--map", mapping)
    if choices.chance(0.35):
        options += ["--keep", key := session.pick(earlier)]
        outputs[with_suffix(key, outputs)] = earlier[key]
    paths = [session.servable(model, may_be_meta=choices.chance(0.5)) for model in models]
    result = Model(session.write("chain", *paths, *options), {}, [], abilities=set(models[0].abilities))
    for model, path in zip(models, paths):
        _move_under(model, with_suffix(path.stem, result.scopes))
        _absorb(result, model)
        result.signatures[str(len(result.signatures))] = model.signatures[
            model.default
        ]  # So `_absorb` sees its tables.
    for fed, given in joints.items():
        fed.become("identity", given)
    result.signatures = {DEFAULT: Signature(inputs, outputs)}
    session.model = result


STEPS = {
    "import --name": (import_prefixed, 3),
    "import --into": (import_beside, 4),
    "import --into itself": (import_itself, 2),
    "import --share-state": (import_sharing_state, 2),
    "import --map": (import_mapped, 8),
    "chain": (chain, 14),
}
