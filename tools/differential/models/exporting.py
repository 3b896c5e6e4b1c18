"""Building a described model with TensorFlow's and Keras's own API, and saving it."""

import contextlib
import io
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from tensorflow.python.ops import control_flow_v2_toggles

from tools.differential.choices import Choices
from tools.differential.models.description import (
    DEFAULT,
    EPSILON,
    LOOP_STEPS,
    PIXELS,
    WIDTH,
    Layer,
    Model,
    Signature,
    Table,
    Variable,
    tables_of,
    variables_of,
)

v1 = tf.compat.v1


def export(model: Model, choices: Choices) -> None:
    """Write a SavedModel at the model's path or, for a `meta` kind, a folder with `model.meta` and its checkpoint."""
    (kind,) = model.kinds
    if kind == "module":
        _export_module(model)
    elif kind.startswith("keras"):
        _export_keras(model, keras if kind == "keras3" else tf_keras)
    else:
        was_enabled = control_flow_v2_toggles.control_flow_v2_enabled()
        if model.has_refs or choices.chance(0.5):
            v1.disable_control_flow_v2()
        try:
            with tf.Graph().as_default(), v1.Session() as session:
                _export_version_1(model, session, choices)
        finally:
            if was_enabled:
                v1.enable_control_flow_v2()


def _spec(layer: Layer, name: str | None = None) -> tf.TensorSpec:
    shape = {"words": (), "pixels": PIXELS}.get(layer.form, (WIDTH,))
    return tf.TensorSpec((None, *shape), tf.string if layer.form == "words" else tf.float32, name)


def _ops(layer: Layer, own: Mapping[str, Any], x: tf.Tensor, *others: tf.Tensor) -> tf.Tensor:
    match layer.op:
        case "identity":
            return tf.identity(x)
        case "flatten":
            return tf.reshape(x, [-1, np.prod(PIXELS)])
        case "dense":
            return tf.nn.bias_add(tf.matmul(x, own["kernel"]), own["bias"])
        case "leaky":
            return tf.raw_ops.LeakyRelu(features=x, alpha=layer.alpha)
        case "tanh":
            return tf.tanh(x)
        case "half":
            return tf.cast(tf.tanh(tf.cast(x, tf.float16)), tf.float32)
        case "add":
            return x + others[0]
        case "norm":
            statistics = own["moving_mean"], own["moving_variance"]
            return tf.nn.batch_normalization(x, *statistics, own["beta"], own["gamma"], EPSILON)
        case "cond":
            return tf.cond(tf.shape(x)[0] > 2, lambda: x * own["scale"], lambda: x - own["scale"])
        case "loop":

            def step(done: tf.Tensor, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                return done + 1, tf.nn.leaky_relu(x * own["scale"] - 0.25, layer.alpha)

            return tf.while_loop(lambda done, _: done < LOOP_STEPS, step, (0, x))[1]
        case "lookup":
            return tf.nn.embedding_lookup(own["embeddings"], own["table"].lookup(x) + 1)
        case "accumulate":
            return x + own["total"].assign_add(tf.reduce_mean(x, 0))
    raise ValueError(layer.op)


def _scoped(layer: Layer, state: Mapping[Any, Any], *inputs: tf.Tensor) -> tf.Tensor:
    own = {role: state[variable] for role, variable in layer.variables.items()} | {"table": state.get(layer.table)}

    def compute(*inputs: tf.Tensor) -> tf.Tensor:
        with tf.name_scope(f"{layer.scope}/"):
            return _ops(layer, own, *inputs)

    if layer.wrapping:
        compute = tf.function(compute, autograph=False, jit_compile=layer.wrapping == "xla" or None)
    return compute(*inputs)


def _outputs(signature: Signature, values: dict[Layer, Any], apply: Callable[..., Any]) -> dict[str, Any]:
    for layer in signature.layers():
        if layer not in values:
            values[layer] = apply(layer, *(values[source] for source in layer.inputs))
    return {key: values[layer] for key, layer in signature.outputs.items()}


def _table(table: Table, model: Model) -> tuple[Any, Any]:
    """Return the table, and for a mutable one the op that fills it before it is saved."""
    words, numbers = tf.constant(table.words), tf.range(len(table.words), dtype=tf.int64)
    if table.kind == "mutable":
        mutable = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
        return mutable, mutable.insert(words, numbers)
    source = tf.lookup.KeyValueTensorInitializer(words, numbers)
    if table.kind == "file":
        # graphtool reads a path in a .meta file only if it lies in the model's folder.
        path = Path(f"{model.path}{'' if model.kinds[0].startswith('meta') else '_words'}") / table.file
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"\n".join([*table.words, b""]))
        columns = tf.string, tf.lookup.TextFileIndex.WHOLE_LINE, tf.int64, tf.lookup.TextFileIndex.LINE_NUMBER
        source = tf.lookup.TextFileInitializer(str(path), *columns)
    return tf.lookup.StaticHashTable(source, -1), None


def _export_module(model: Model) -> None:
    module, layers = tf.Module(), model.layers()
    state: dict[Any, Any] = {each: tf.Variable(each.value, name=each.name) for each in variables_of(layers)}
    state |= {table: _table(table, model)[0] for table in tables_of(layers)}
    module.state = list(state.values())

    def traced(signature: Signature) -> Any:
        def call(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
            values = dict(zip(signature.inputs.values(), inputs))
            return _outputs(signature, values, lambda layer, *inputs: _scoped(layer, state, *inputs))

        return tf.function(call, [_spec(layer, key) for key, layer in signature.inputs.items()], autograph=False)

    functions = {key: traced(signature) for key, signature in model.signatures.items()}
    module.__call__ = functions[DEFAULT]
    tf.saved_model.save(module, str(model.path), functions)


def _export_keras(model: Model, library: Any) -> None:
    layers, signature = library.layers, model.signatures[DEFAULT]

    class Custom(layers.Layer):
        def __init__(self, layer: Layer) -> None:
            super().__init__(name=layer.scope)
            self.compute, self.has_scale = partial(_ops, layer), bool(layer.variables)

        def build(self, _shape: Any) -> None:
            self.scale = self.add_weight(name="scale", shape=(WIDTH,)) if self.has_scale else None

        def compute_output_shape(self, shape: Any) -> Any:
            return shape

        def call(self, x: tf.Tensor) -> tf.Tensor:
            return self.compute({"scale": self.scale}, x)

    makers = {
        "identity": lambda layer: layers.Activation("linear", name=layer.scope),
        "flatten": lambda layer: layers.Flatten(name=layer.scope),
        "dense": lambda layer: layers.Dense(WIDTH, name=layer.scope),
        "leaky": lambda layer: layers.LeakyReLU(layer.alpha, name=layer.scope),
        "tanh": lambda layer: layers.Activation("tanh", name=layer.scope),
        "add": lambda layer: layers.Add(name=layer.scope),
        "norm": lambda layer: layers.BatchNormalization(epsilon=EPSILON, name=layer.scope),
        "lookup": lambda layer: layers.Embedding(*layer.variables["embeddings"].value.shape, name=layer.scope),
    }

    def apply(layer: Layer, x: Any, *others: Any) -> Any:
        if layer.table:
            x = layers.StringLookup(vocabulary=[word.decode() for word in layer.table.words])(x)
        made = makers.get(layer.op, Custom)(layer)
        result = made([x, *others] if others else x)
        made.set_weights([variable.value for variable in layer.variables.values()])
        return layers.Dropout(0.5)(result) if layer.op == "norm" else result

    specs = {key: _spec(layer, key) for key, layer in signature.inputs.items()}
    inputs = {key: library.Input(tuple(x.shape[1:]), dtype=x.dtype.name, name=key) for key, x in specs.items()}
    values = {signature.inputs[key]: tensor for key, tensor in inputs.items()}
    built = library.Model(inputs, _outputs(signature, values, apply))
    if library is keras:
        with contextlib.redirect_stdout(io.StringIO()):
            built.export(str(model.path), input_signature=[specs])
    else:
        built.save(str(model.path))


def _variable_of_version_1(variable: Variable) -> Any:
    def initial(shape: Any, dtype: Any = None, partition_info: Any = None) -> np.ndarray:
        first = partition_info.var_offset[0] if partition_info else 0
        return variable.value[first : first + shape[0]]

    return v1.get_variable(
        variable.name,
        variable.value.shape,
        initializer=initial,
        use_resource=variable.kind == "resource",
        partitioner=v1.fixed_size_partitioner(2) if variable.is_partitioned else None,
    )


def _export_version_1(model: Model, session: v1.Session, choices: Choices) -> None:
    layers = model.layers()
    state: dict[Any, Any] = {variable: _variable_of_version_1(variable) for variable in variables_of(layers)}
    setup = [v1.global_variables_initializer()]
    for table in tables_of(layers):
        state[table], filling = _table(table, model)
        setup += [] if filling is None else [filling]

    def apply(layer: Layer, x: tf.Tensor, *others: tf.Tensor) -> tf.Tensor:
        if layer.op == "lookup" and (embeddings := layer.variables["embeddings"]).is_partitioned:
            # A lookup in the parts would deal the rows out in turn.
            return _scoped(layer, state | {embeddings: tf.convert_to_tensor(state[embeddings])}, x)
        if layer.op != "norm":
            return _scoped(layer, state, x, *others)
        is_training = v1.placeholder_with_default(False, (), "is_training")
        return tf.cond(is_training, lambda: tf.nn.dropout(x, 0.5), lambda: _scoped(layer, state, x))

    values = {x: v1.placeholder(_spec(x).dtype, _spec(x).shape, x.scope) for x in layers if x.op == "input"}
    signatures = {}
    for key, signature in model.signatures.items():
        inputs = {name: values[layer] for name, layer in signature.inputs.items()}
        signatures[key] = v1.saved_model.predict_signature_def(inputs, _outputs(signature, values, apply))
    session.run(setup)
    init_op = v1.tables_initializer()
    if model.kinds[0].startswith("meta"):
        v1.train.Saver().save(session, str(model.path / "model"))
        return
    builder = v1.saved_model.Builder(str(model.path))
    place = {choices.among("main_op", "legacy_init_op"): init_op}
    assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
    builder.add_meta_graph_and_variables(session, ["serve"], signatures, assets, **place)
    builder.save()
