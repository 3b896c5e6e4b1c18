"""Steps with branches, loops, functions, TensorArrays and state. The graph decides between v1 and v2 control flow."""

import numpy as np
import tensorflow as tf

from tools.differential.choices import Unsuitable
from tools.differential.op_recipes import ANY, FLOATS
from tools.differential.steps import Draw, Recipe, Trait

_SUMMABLE = (*FLOATS, "int32", "int64")
_LISTABLE = (*_SUMMABLE, "bool", "string")


def branch(d: Draw, x):
    then, otherwise = (d.body(keeps_shape=d.chance(0.7)) for _ in range(2))
    other = d.other()
    return tf.cond(d.other((), "bool"), lambda: (then(x), other), lambda: (otherwise(x), tf.convert_to_tensor(x)))


def case(d: Draw, x):
    bodies = [d.body() for _ in range(d.randint(1, 3))]
    return tf.switch_case(d.other((), "int32"), [lambda body=body: body(x) for body in bodies])


def loop(d: Draw, x):
    body, rounds, x = d.body(), tf.minimum(d.other((), "int32") + 2, 3), tf.convert_to_tensor(x)
    is_loose, options = d.chance(0.4), {"parallel_iterations": d.among(1, 10), "maximum_iterations": d.among(None, 2)}

    def advance(count, state, previous):
        return count + 1, body(state) if is_loose else tf.ensure_shape(body(state), x.shape), state

    invariants = (tf.TensorShape([]), *[tf.TensorShape(None) if is_loose else x.shape] * 2)
    return tf.while_loop(lambda count, *_: count < rounds, advance, (0, x, x), invariants, **options)[::-1]


def growing_loop(d: Draw, x):
    x, rounds = tf.convert_to_tensor(x), d.randint(0, 2)
    invariants = (tf.TensorShape([]), tf.TensorShape([None, *x.shape[1:]] if x.shape.rank else None))
    return tf.while_loop(lambda i, _: i < rounds, lambda i, y: (i + 1, tf.concat([y, x], 0)), (0, x), invariants)[1]


def _require_rows(d: Draw) -> None:
    """Without rows, eager TensorArrays and those of graphs give different shapes."""
    if not d.rank or not d.dims[0]:
        raise Unsuitable


def mapped(d: Draw, x):
    _require_rows(d)
    return tf.map_fn(d.body(keeps_shape=False, dims=d.dims[1:]), tf.convert_to_tensor(x))


def scanned(d: Draw, x):
    _require_rows(d)
    body, fold = d.body(dims=d.dims[1:]), d.among(tf.scan, tf.foldl, tf.foldr)
    return fold(lambda total, row: tf.ensure_shape(body(total) + row, total.shape), tf.convert_to_tensor(x))


def listed(d: Draw, x):
    _require_rows(d)
    rows, x = d.dims[0], tf.convert_to_tensor(x)
    array = tf.TensorArray(d.dtype, rows, dynamic_size=True, clear_after_read=False, infer_shape=d.chance(0.5))
    array = array.unstack(x) if d.chance(0.6) else array.scatter(d.sample(range(rows), rows), x)
    if d.chance(0.5):
        array = array.write(rows, d.other(d.dims[1:]))
    ways = [array.stack, array.concat, array.size, lambda: array.read(rows - 1), lambda: array.gather([0, 0])]
    return [way() for way in d.sample(ways, 2)]


def called(d: Draw, x):
    body, other, spec = d.body(keeps_shape=False), d.other(), tf.TensorSpec(d.blurred(d.dims), d.dtype)

    def function(first, second):
        return body(first), second

    if not tf.executing_eagerly():
        function = tf.function(function, input_signature=[spec, spec], autograph=False)
    return [*function(x, other), function(other, x)[0]] if d.chance(0.3) else function(x, other)


def asserted(d: Draw, x):
    with tf.control_dependencies([tf.debugging.assert_greater_equal(tf.size(x), d.randint(0, 1))]):
        return tf.identity(x)


def looked_up(d: Draw, x):
    if d.is_nested:
        raise Unsuitable
    values = d.array([3], "float32")
    if tf.executing_eagerly():
        return tf.gather(np.append(values, np.float32(-1)), tf.where((x >= 0) & (x < 3), x, 3))
    with tf.control_dependencies(None):  # Or filling the table would run other steps.
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.arange(3, dtype=d.dtype), values), -1)
    return table[x]


def updated(d: Draw, x):
    """Update a variable of its own, directly or in a loop or a function, and read it afterwards."""
    start, how, is_resource = d.array(d.dims, d.dtype), d.randrange(4), d.chance(0.6)
    if tf.executing_eagerly():
        return start + x * (2 if how == 2 else 1)
    variable = tf.compat.v1.Variable(start, use_resource=is_resource or how > 1)

    def count(index):
        with tf.control_dependencies([variable.assign_add(x)]):
            return index + 1

    updates = [
        lambda: variable.assign_add(x),
        lambda: variable.assign(start + x),
        lambda: tf.while_loop(lambda index: index < 2, count, [0], parallel_iterations=1),
        lambda: tf.function(lambda: variable.assign_add(x), autograph=False)(),
    ]
    with tf.control_dependencies(tf.nest.flatten(updates[how]())):
        return tf.negative(-variable.read_value())  # A ref's read shares its memory.


def noisy(d: Draw, x):
    return x + d.among(tf.random.uniform, tf.random.normal)(tf.shape(x), dtype=d.dtype, seed=d.randint(1, 2))


def stateless_noise(d: Draw, x):
    return x * tf.random.stateless_uniform(tf.shape(x), d.other([2], "int32"), dtype=d.dtype)


FLOW_RECIPES = [
    *(Recipe(ANY, build, nests=True) for build in (branch, branch, branch, case, loop, loop, loop, called, called)),
    Recipe(ANY, growing_loop),
    Recipe(ANY, asserted),
    Recipe(_LISTABLE, mapped, nests=True),
    Recipe(_SUMMABLE, scanned, nests=True),
    Recipe(_LISTABLE, listed),
    Recipe(_LISTABLE, listed),
    Recipe(("int32", "int64"), looked_up),
    Recipe(_SUMMABLE, updated, Trait.UPDATES),
    Recipe(_SUMMABLE, updated, Trait.UPDATES),
    Recipe(FLOATS, noisy, Trait.RANDOM | Trait.ROUNDED),
    Recipe(FLOATS, stateless_noise, Trait.ROUNDED),
]
