"""Steps that change what a model computes, or how it is called."""

from collections.abc import Callable
from dataclasses import replace

import graphtool
from tools.differential.models.description import (
    Layer,
    Part,
    Signature,
    ancestors,
    tables_of,
    with_suffix,
)
from tools.differential.models.loaders import blamed_on
from tools.differential.models.pool import CONVERTS
from tools.differential.models.session import Session, T, pairs, require
from tools.differential.sides import Difference


def _new_signature_key(session: Session) -> str:
    return with_suffix(session.choices.among("variant", "v2", "with space", "a/b"), session.model.signatures)


def _renamed(mapping: dict[str, T], old: str, new: str) -> dict[str, T]:
    return {new if key == old else key: value for key, value in mapping.items()}


def _drop_inputs_cut_off(signature: Signature, needed_before: list[Layer]) -> None:
    cut_off = set(needed_before).difference(signature.layers())
    signature.inputs = {key: layer for key, layer in signature.inputs.items() if layer not in cut_off}


def copy_with_swap(session: Session) -> None:
    require(not session.model.is_stateful)
    key, signature, options = session.signature()
    require(all(layer.op == "input" for layer in signature.inputs.values()))
    target = session.pick(signature.outputs)
    behind = ancestors([signature.outputs[target]])
    if session.choices.chance(0.3):
        variables = [x for x in session.variables(behind) if x.name.endswith("bias")]
        old, new = session.pick((old, new) for old in variables for new in variables if old is not new)
    else:
        old, new = session.swap(signature, [signature.outputs[target]])
        require(old is not signature.outputs[target])
    name = _new_signature_key(session)
    swap = pairs("--swap", {old.name: new.name})
    session.apply("copy", session.spelt(target, key), *swap, "--as-signature", name, *options)
    copies, parts = {layer: layer for layer in signature.inputs.values()}, {x.part: Part(x.part.names) for x in behind}
    for layer in (each for each in behind if each not in copies):
        variables = {role: new if variable is old else variable for role, variable in layer.variables.items()}
        inputs = tuple(copies[new if source is old else source] for source in layer.inputs)
        copies[layer] = replace(layer, inputs=inputs, variables=variables, name=None, part=parts[layer.part])
    session.model.signatures[name] = Signature(dict(signature.inputs), {target: copies[signature.outputs[target]]})
    _drop_inputs_cut_off(session.model.signatures[name], behind)


def convert_inner_output(session: Session) -> None:
    key, signature, _ = session.signature(default=True)
    layer, name, output = session.pick(session.named(signature)), _new_signature_key(session), session.new_key()
    require(signature.inputs.keys().isdisjoint(signature.outputs))
    inputs = pairs("--input", {each: session.spelt(each, key) for each in signature.inputs})
    session.apply("convert", "--signature", name, *inputs, "--output", f"{output}={layer.name}")
    session.model.signatures[name] = Signature(dict(signature.inputs), {output: layer})


def convert_inner_input(session: Session) -> None:
    require(not session.model.is_stateful)
    key, signature, _ = session.signature(default=True)
    output = session.pick(signature.outputs)
    cut = session.pick(session.named(signature, signature.outputs[output].inputs))
    needed = ancestors([signature.outputs[output]], [cut, *signature.inputs.values()])
    require(cut in needed and set(needed).isdisjoint(signature.inputs.values()))
    name, given = _new_signature_key(session), session.new_key()
    ends = "--input", f"{given}={cut.name}", "--output", f"{output}={session.spelt(output, key)}"
    session.apply("convert", "--signature", name, *ends)
    session.model.signatures[name] = Signature({given: cut}, {output: signature.outputs[output]})


def _editable(session: Session, layers: list[Layer]) -> list[Layer]:
    """A layer that a signature feeds is left alone."""
    fed = {layer.origin for each in session.model.signatures.values() for layer in each.inputs.values()}
    return [layer for layer in layers if layer.origin not in fed]


def _leaky(session: Session) -> tuple[Layer, list[str]]:
    _, signature, options = session.signature()
    return session.pick(x for x in _editable(session, session.named(signature)) if x.op == "leaky"), options


def _bypass(layer: Layer) -> None:
    layer.alpha, layer.name = None, None


def swap(session: Session) -> None:
    require(not session.model.is_stateful)
    _, signature, options = session.signature()
    old, new = session.swap(signature)
    between = [layer for layer in ancestors([old], [new]) if layer is not new and layer.op != "input"]
    require(_editable(session, between) == between)
    signatures = {each: each.layers() for each in session.model.signatures.values()}
    if any(layer.op == "input" for layer in set(ancestors([old])).difference(ancestors([new]))):
        # Or the inputs of another trace would depend on whether the swap reaches it.
        require(all(x is old for layers in signatures.values() for x in layers if x.origin is old.origin))
    others = signatures.keys() - [signature]
    require(not (options and old.wrapping and any(old in each.outputs.values() for each in others)))
    session.apply("edit", "--swap", f"{old.name}={new.name}", *options)
    # What only other signatures execute goes on reading OLD. But they read a function's result through its call.
    if options and not old.wrapping:
        kept = replace(old, name=None, origin=object())
        for each in others:
            each.outputs = {key: kept if layer is old else layer for key, layer in each.outputs.items()}
            for layer in set(signatures[each]).difference(signatures[signature]):
                layer.inputs = tuple(kept if source is old else source for source in layer.inputs)

    def change(layer: Layer) -> None:
        # The own function may have lost NEW to an earlier edit, and is then gone.
        layer.become("identity", next((x for x in ancestors([layer]) if x.origin is new.origin), new))

    session.change_in_place(old, change)
    for each, before in signatures.items():
        _drop_inputs_cut_off(each, before)


def bypass(session: Session) -> None:
    layer, options = _leaky(session)
    session.apply("edit", "--bypass", layer.name, *options)
    session.change_in_place(layer, _bypass)


def set_attr(session: Session) -> None:
    layer, options = _leaky(session)
    session.apply("edit", "--set-attr", f"{layer.name}.alpha=0.75", *options)
    session.change_in_place(layer, lambda each: setattr(each, "alpha", 0.75))


def bypass_op(session: Session) -> None:
    layers = [layer for layer in session.model.layers() if layer.alpha is not None]
    require(not set(layers).isdisjoint(session.model.served()) and _editable(session, layers) == layers)
    session.apply("edit", "--bypass-op", "LeakyRelu")
    for layer in layers:
        _bypass(layer)


def rename_node(session: Session) -> None:
    model = session.model
    _, signature, options = session.signature()
    layer = session.pick(session.named(signature))
    name = f"renamed_{len(session.commands)}"
    session.apply("edit", "--rename", f"{layer.name}={name}", *options)
    for each in model.layers():
        each.name = None if each.origin is layer.origin else each.name


def add_output(session: Session) -> None:
    _, signature, options = session.signature()
    layer, key = session.pick(session.named(signature)), session.new_key(signature.inputs, signature.outputs)
    session.apply("edit", "--add-output", f"{key}={layer.name}", *options)
    signature.outputs[key] = layer


def drop_output(session: Session) -> None:
    _, signature, options = session.signature()
    require(len(signature.outputs) > 1)
    session.apply("edit", "--drop-output", key := session.pick(signature.outputs), *options)
    del signature.outputs[key]


def rename_key(session: Session) -> None:
    _, signature, options = session.signature()
    old = session.pick(sorted(signature.inputs.keys() ^ signature.outputs.keys()))
    new = session.new_key(signature.inputs, signature.outputs)
    session.apply("edit", "--rename-key", f"{old}={new}", *options)
    signature.inputs, signature.outputs = _renamed(signature.inputs, old, new), _renamed(signature.outputs, old, new)


def rename_signature(session: Session) -> None:
    old, new = session.pick(session.model.signatures), _new_signature_key(session)
    session.apply("edit", "--rename-signature", f"{old}={new}")
    session.model.signatures = _renamed(session.model.signatures, old, new)


def drop_signature(session: Session) -> None:
    require(len(session.model.signatures) > 1)
    session.apply("edit", "--drop-signature", key := session.pick(session.model.signatures))
    del session.model.signatures[key]


def _own_input(session: Session, form: str) -> tuple[str, Signature, str, list[str]]:
    """Choose an input that no other signature takes, and that is not returned."""
    key, signature, options = session.signature()
    others = [x for each in session.model.signatures.values() if each is not signature for x in each.inputs.values()]
    name = session.pick(
        name
        for name, layer in signature.inputs.items()
        if layer.op == "input" and layer.form == form and layer not in others and name not in signature.outputs
    )
    return key, signature, name, options


def _put_in_front(signature: Signature, key: str, op: str, form: str) -> Layer:
    layer = signature.inputs[key]
    signature.inputs[key] = Layer("input", form=form, part=layer.part)
    layer.become(op, signature.inputs[key])
    return layer


def set_dtype(session: Session) -> None:
    key, signature, name, options = _own_input(session, "vector")
    dtype = session.choices.among("uint8", "int32", "float64")
    session.apply("edit", "--set-dtype", f"{session.spelt(name, key)}={dtype}", *options)
    _put_in_front(signature, name, "cast", dtype)
    session.model.own_must_stay = False


def decode_images(session: Session) -> None:
    key, signature, name, options = _own_input(session, "pixels")
    bounds = session.choices.among((0, 1), (-1, 1), None)
    scaling = "={},{}".format(*bounds) if bounds else ""
    session.apply("edit", "--decode-images", session.spelt(name, key) + scaling, *options)
    _put_in_front(signature, name, "decode", "files").bounds = bounds or (0, 255)
    session.model.own_must_stay = False
    session.model.abilities.discard(CONVERTS)  # TensorFlow Lite has no decoder.


def set_variable(session: Session) -> None:
    variable = session.pick(session.variables())
    value, text = session.new_value(variable)
    session.apply("edit", "--set-variable", f"{variable.name}={text}")
    variable.value = value


def replace_asset(session: Session) -> None:
    table = session.pick(table for table in tables_of(session.model.served()) if table.file)
    words, path = session.choices.sample(table.words, len(table.words)), session.new_path("words") / table.file
    path.parent.mkdir()
    path.write_bytes(b"\n".join([*words, b""]))
    session.apply("edit", "--asset", path)
    table.words = words


def clear_xla(session: Session) -> None:
    require(any(layer.wrapping == "xla" for layer in session.model.served()))
    session.apply("edit", "--clear-xla")
    if b"_XlaMustCompile\x12\x02\x28\x01" in (session.model.path / "saved_model.pb").read_bytes():  # The attr, if true.
        raise Difference("a mark for XLA is left", "_XlaMustCompile")
    for layer in session.model.layers():
        layer.wrapping = layer.wrapping and "function"


def _in_python(session: Session, what: str, change: Callable[[graphtool.Graph], None]) -> None:
    source, path = session.model.path, session.new_path()
    session.commands.append(f"# in Python: load {source}, {what}, save {path}")
    with blamed_on("an edit in Python"):
        change(graph := graphtool.load(source))
        graphtool.save(graph, path)
    session.model.path = path


def python_negates_input(session: Session) -> None:
    key, signature, name, _ = _own_input(session, "vector")

    def change(graph: graphtool.Graph) -> None:
        given = graph.output(graph.meta.signature_def[key].inputs[name].name)
        negative = graph.add_node(graph.unique_name("negative"), "Neg", [given], {"T": graphtool.float32})
        graph.redirect({given: graphtool.Output(negative)})
        graph.update_node(negative, inputs=[given])

    _in_python(session, f"put a Neg behind the input {name}@{key}", change)
    own, origin = session.model.own, signature.inputs[name].origin
    _put_in_front(signature, name, "negative", "vector")
    # The own function is still true of any other signature that traced it.
    is_alone = sum(any(x.origin is origin for x in each.layers()) for each in session.model.signatures.values()) == 1
    for each in [each for each, layer in own.inputs.items() if layer.origin is origin] if own and is_alone else ():
        _put_in_front(own, each, "negative", "vector")
    session.model.own_must_stay = False


def python_adds_signature(session: Session) -> None:
    key, signature, _ = session.signature()
    output, name = session.pick(signature.outputs), _new_signature_key(session)

    def change(graph: graphtool.Graph) -> None:
        definition = graph.meta.signature_def[key]
        result = graph.output(definition.outputs[output].name)
        negative = graph.add_node(graph.unique_name("negative"), "Neg", [result], {"T": graphtool.float32})
        inputs = {each: info.name for each, info in definition.inputs.items()}
        graphtool.add_signature(graph, inputs, {"minus": graphtool.Output(negative)}, name)

    _in_python(session, f"add the signature {name!r} for a Neg of {output}@{key}", change)
    negative = Layer("negative", (signature.outputs[output],), form=signature.outputs[output].form)
    session.model.signatures[name] = Signature(dict(signature.inputs), {"minus": negative})


def python_sets_slopes(session: Session) -> None:
    def change(graph: graphtool.Graph) -> None:
        for body in [graph, *(graph.library[name].body for name in graph.library)]:
            for node in [node for node in body if node.op == "LeakyRelu"]:
                body.update_node(node, attrs=node.attrs.updated({"alpha": 0.625}))
                session.model.own_must_stay &= body is not graph  # An edit at the top level keeps no own function.

    _in_python(session, "set the alpha of every LeakyRelu, in all functions too", change)
    for layer in session.model.layers():
        layer.alpha = layer.alpha and 0.625


STEPS = {
    "copy --swap": (copy_with_swap, 8),
    "convert --output": (convert_inner_output, 3),
    "convert --input": (convert_inner_input, 4),
    "edit --swap": (swap, 4),
    "edit --bypass": (bypass, 2),
    "edit --set-attr": (set_attr, 2),
    "edit --bypass-op": (bypass_op, 2),
    "edit --rename": (rename_node, 2),
    "edit --add-output": (add_output, 4),
    "edit --drop-output": (drop_output, 4),
    "edit --rename-key": (rename_key, 3),
    "edit --rename-signature": (rename_signature, 2),
    "edit --drop-signature": (drop_signature, 3),
    "edit --set-dtype": (set_dtype, 3),
    "edit --decode-images": (decode_images, 15),
    "edit --set-variable": (set_variable, 3),
    "edit --asset": (replace_asset, 12),
    "edit --clear-xla": (clear_xla, 15),
    "Python: a node behind an input": (python_negates_input, 2),
    "Python: a new signature": (python_adds_signature, 1),
    "Python: attrs in functions": (python_sets_slopes, 1),
}
