"""Whole models with seeded random weights. Each exporter fills a folder, and returns the feeds to try."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras

Feeds = dict[str, np.ndarray]
BATCH = 2

# The smallest images that each family takes.
APPLICATIONS = {
    "ConvNeXtTiny": 32,
    "DenseNet121": 32,
    "EfficientNetB0": 32,
    "InceptionV3": 75,
    "MobileNet": 32,
    "MobileNetV2": 32,
    "MobileNetV3Small": 32,
    "NASNetMobile": 32,
    "ResNet50": 32,
    "VGG16": 32,
    "Xception": 71,
}


def export_application(name: str, folder: Path, rng: np.random.Generator) -> Feeds:
    side = APPLICATIONS[name]
    model = getattr(keras.applications, name)(weights=None, input_shape=(side, side, 3), include_top=False)
    images = rng.uniform(0, 255, (16, side, side, 3)).astype(np.float32)
    # With their initial statistics, batch norms let the signal fade until any two results agree.
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum, layer.epsilon = 0.0, 0.01
        elif hasattr(layer, "gamma") and type(layer).__name__ == "LayerScale":
            layer.gamma.assign(np.full(layer.gamma.shape, 0.5))
    model(images, training=True)
    model.export(folder, input_signature=[tf.TensorSpec((None, side, side, 3), name="images")], verbose=False)
    return {"images": images[:BATCH]}


def export_keras(library, inputs, outputs, folder: Path) -> None:
    model = library.Model(inputs, outputs)
    if library is keras:
        model.export(folder, verbose=False)
    else:
        specs = [tf.TensorSpec(tensor.shape, tensor.dtype, tensor.name) for tensor in model.inputs]
        serve = tf.function(lambda *tensors: model(list(tensors)), input_signature=specs)
        model.save(folder, signatures=serve, save_traces=False)


def padded_tokens(rng: np.random.Generator) -> Feeds:
    tokens = rng.integers(1, 50, (BATCH, 7), np.int32)
    tokens[0, 4:] = 0
    return {"tokens": tokens}


def export_recurrent(library, cell: str, folder: Path, rng: np.random.Generator) -> Feeds:
    layers, layer = library.layers, getattr(library.layers, cell)
    tokens = library.Input((None,), dtype="int32", name="tokens")
    embedded = layers.Embedding(50, 8, mask_zero=True, embeddings_initializer="he_normal")(tokens)
    sequence = layers.Bidirectional(layer(6, return_sequences=True))(embedded)
    export_keras(library, tokens, layers.Dense(3)(layer(5)(sequence)), folder)
    return padded_tokens(rng)


def export_unmasked(library, folder: Path, rng: np.random.Generator) -> Feeds:
    layers, biased = library.layers, {"bias_initializer": "random_normal"}
    rows = library.Input((None, 5), name="rows")
    x = layers.Bidirectional(layers.LSTM(6, return_sequences=True, **biased))(rows)
    x, state = layers.GRU(4, return_sequences=True, return_state=True, reset_after=False, **biased)(x)
    x = layers.GRU(4, return_sequences=True, go_backwards=True, **biased)(x, initial_state=[state])
    export_keras(library, rows, layers.LSTM(3, **biased)(x), folder)
    return {"rows": rng.normal(size=(BATCH, 7, 5)).astype(np.float32)}


def export_transformer(library, folder: Path, rng: np.random.Generator) -> Feeds:
    layers = library.layers
    tokens = library.Input((None,), dtype="int32", name="tokens")
    x = layers.Embedding(50, 16, mask_zero=True, embeddings_initializer="he_normal")(tokens)
    for is_causal in (False, True):
        attended = layers.MultiHeadAttention(2, 8, dropout=0.1)(x, x, use_causal_mask=is_causal)
        x = layers.LayerNormalization()(layers.Add()([x, attended]))
        widened = layers.Dense(32, activation="gelu")(x)
        x = layers.LayerNormalization()(layers.Add()([x, layers.Dense(16)(widened)]))
    export_keras(library, tokens, layers.Dense(4, activation="softmax")(layers.GlobalAveragePooling1D()(x)), folder)
    return padded_tokens(rng)


SENTENCES = ["The cat sat on the mat.", "A dog, and the CAT!", "Nothing known here", ""]


def export_text_layers(folder: Path, _rng: np.random.Generator) -> Feeds:
    layers = tf_keras.layers
    text, city = (tf_keras.Input((1,), dtype="string", name=name) for name in ("text", "city"))
    words, weighted = layers.TextVectorization(), layers.TextVectorization(output_mode="tf_idf", ngrams=2)
    for layer in (words, weighted):
        layer.adapt(SENTENCES[:2])
    features = [
        layers.GlobalAveragePooling1D()(layers.Embedding(20, 4, mask_zero=False)(words(text))),
        weighted(text),
        layers.StringLookup(vocabulary=["Oslo", "Lima"], num_oov_indices=2, output_mode="one_hot")(city),
        layers.Hashing(5, output_mode="one_hot")(city),
    ]
    export_keras(tf_keras, [text, city], layers.Dense(3)(layers.Concatenate()(features)), folder)
    return {"text": np.array(SENTENCES, "S")[:, None], "city": np.array([["Oslo"], ["Rome"], ["Lima"], [""]], "S")}


def export_text_tables(folder: Path, rng: np.random.Generator) -> Feeds:
    vocabulary = folder.parent / "words.txt"
    vocabulary.write_text("the\ncat\nsat\ndog\n")
    module = tf.Module()
    words = tf.lookup.TextFileInitializer(str(vocabulary), tf.string, -2, tf.int64, -1)
    module.ids = tf.lookup.StaticVocabularyTable(words, 3)
    labels = tf.lookup.KeyValueTensorInitializer(tf.range(3, dtype=tf.int64), ["low", "middle", "high"])
    module.labels = tf.lookup.StaticHashTable(labels, "?")
    module.bonus = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
    module.bonus.insert(["cat", "here"], [1.5, -2.0])
    module.lengths = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2, initial_num_buckets=8)
    module.lengths.insert([5, 6], [0.5, 2.0])
    module.embeddings = tf.Variable(rng.normal(size=(7, 3)).astype(np.float32))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="text")])
    def classify(text):
        tokens = tf.strings.split(tf.strings.regex_replace(tf.strings.lower(text), "[[:punct:]]", ""))
        scores = tf.reduce_sum(tf.gather(module.embeddings, tf.ragged.map_flat_values(module.ids.lookup, tokens)), 1)
        scores += tf.reduce_sum(tf.ragged.map_flat_values(module.bonus.lookup, tokens), 1)[:, None]
        scores += module.lengths.lookup(tokens.row_lengths())[:, None]
        return {"scores": scores, "label": module.labels.lookup(tf.argmax(scores, 1))}

    tf.saved_model.save(module, str(folder), classify)
    return {"text": np.array(SENTENCES, "S")}


SERVED: dict[str, Callable[[Path, np.random.Generator], Feeds]] = {
    **{name: partial(export_application, name) for name in APPLICATIONS},
    **{f"{cell}-keras3": partial(export_recurrent, keras, cell) for cell in ("LSTM", "GRU")},
    **{f"{cell}-keras2": partial(export_recurrent, tf_keras, cell) for cell in ("LSTM", "GRU")},
    "unmasked-keras3": partial(export_unmasked, keras),
    "unmasked-keras2": partial(export_unmasked, tf_keras),
    "transformer-keras3": partial(export_transformer, keras),
    "transformer-keras2": partial(export_transformer, tf_keras),
    "text-layers": export_text_layers,
    "text-tables": export_text_tables,
}


def export_served(name: str, folder: Path) -> None:
    """Write the SavedModel `model`, with `feeds.npz` and TensorFlow's results for them in `expected.npz`."""
    for library in (keras, tf_keras):
        library.backend.clear_session()
        library.utils.set_random_seed(0)
    folder.mkdir(parents=True, exist_ok=True)
    feeds = SERVED[name](folder / "model", np.random.default_rng(0))
    loaded = tf.saved_model.load(str(folder / "model"))
    results = loaded.signatures["serving_default"](**{key: tf.constant(value) for key, value in feeds.items()})
    np.savez(folder / "feeds.npz", **feeds)
    arrays = {key: np.array(value.numpy(), "S" if value.dtype == tf.string else None) for key, value in results.items()}
    np.savez(folder / "expected.npz", **arrays)
