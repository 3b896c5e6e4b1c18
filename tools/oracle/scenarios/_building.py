"""Building what `tf.raw_ops` does not offer: internal ops, and the ops of older graph versions."""

from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_library, op_def_registry


def hidden(value: Any) -> tf.Tensor:
    """Keep a value from shape inference, so that a mistake shows when the step runs."""
    return tf.compat.v1.placeholder_with_default(value, None)


def internal(op: str, **keywords: Any) -> Any:
    definition = op_def_registry.get(op)
    inferred = {name for arg in definition.input_arg for name in (arg.type_attr, arg.number_attr, arg.type_list_attr)}
    defaults = {a.name: None for a in definition.attr if a.HasField("default_value") and a.name not in inferred}
    return op_def_library.apply_op(op, name=op.lstrip("_"), **defaults | keywords)


def written_by(producer: int) -> None:
    """Give the graph that is being built an older version. Call it before the first op."""
    tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": producer}))


def variable(value: Any, *, is_ref: bool = False) -> tuple[tf.Tensor, tf.Operation]:
    """Return a variable's handle or ref, and its initializer."""
    made = tf.compat.v1.Variable(value, use_resource=not is_ref)
    return made._ref() if is_ref else made.handle, made.initializer
