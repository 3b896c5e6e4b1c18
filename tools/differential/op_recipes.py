"""Steps without control flow or state: single ops, and the patterns that fusion and optimization look for."""

import tensorflow as tf

from tools.differential.steps import Draw, Recipe, Trait

FLOATS = ("float32", "float64")
INTEGERS = ("int32", "int64", "uint8", "int8", "int16")
REALS = (*FLOATS, *INTEGERS, "float16", "bfloat16")
NUMBERS = (*REALS, "complex64")
ANY = (*NUMBERS, "bool", "string")


def sliced(d: Draw, x):
    def index(size: int):
        bound = [None, None, *range(-size - 1, size + 2)]
        window = slice(d.choice(bound), d.choice(bound), d.among(None, None, 1, 2, -1))
        return d.among(window, slice(None), slice(None), slice(1, None), d.randrange(-size, size + 1) // 2, None)

    indices = [index(size) for size in d.dims[: d.randint(1, 4)]]
    return x[tuple(d.among(indices, indices, [..., *indices[-1:]]))]


def window(d: Draw, x):
    begin = [d.randint(0, size // 2) for size in d.dims]
    return tf.slice(x, begin, [d.among(-1, size - start, (size + 1) // 2) for start, size in zip(begin, d.dims)])


def reshaped(d: Draw, x):
    sizes = tf.shape(x, out_type=d.among(tf.int32, tf.int64))
    targets = [
        lambda: [-1],
        lambda: d.sample(d.dims, d.rank),
        lambda: [sizes[0], -1],
        lambda: tf.concat([sizes[:-1], [1], sizes[-1:]], 0),
        lambda: tf.stack([tf.reduce_prod(sizes[:-1]), sizes[-1]]),
        lambda: sizes[::-1],
        lambda: sizes,
    ]
    return tf.reshape(x, d.choice(targets)())


def transposed(d: Draw, x):
    order = d.sample(range(d.rank), d.rank)
    back = [order.index(axis) for axis in range(d.rank)]
    x = tf.transpose(x, order)
    return x if d.chance(0.5) else tf.transpose(x, d.among(back, order))


def gathered(d: Draw, x):
    axis = d.axis()
    return tf.gather(x, d.indices(d.among((), (2,), (2, 2), (0,)), d.dims[axis]), axis=d.among(axis, axis % d.rank))


def split(d: Draw, x):
    axis = d.axis()
    return tf.split(x, d.among(d.dims[axis], 2, 1, [1, -1], [d.dims[axis] - 1, 0, 1]), axis)


def unstacked(d: Draw, x):
    axis = d.axis()
    return tf.unstack(x, d.dims[axis], axis) or x


def neutral(d: Draw, x):
    """Arithmetic that changes nothing, unless it broadcasts."""
    dims = d.among((), (), d.dims, (1,), (2, *d.dims))
    zero, one = tf.zeros(dims, d.dtype), tf.ones(dims, d.dtype)
    forms = [(tf.add, x, zero), (tf.add, zero, x), (tf.subtract, x, zero), (tf.subtract, zero, x)]
    op, left, right = d.among(*forms, (tf.multiply, one, x), (tf.multiply, x, zero), (tf.realdiv, x, one))
    return op(left, right)


def as_image(d: Draw, x):
    height, width = (1, 1, 1, *d.dims)[-3:-1]
    return x if d.rank == 4 else tf.reshape(x, [-1, height, width, d.dims[-1]])


def finished(d: Draw, y, channels: int):
    """Follow a product with what layers put there, and sometimes also expose a tensor in between."""
    results = [y]
    for _ in range(d.randint(0, 3)):
        scale, offset, mean = (d.other([channels]) for _ in range(3))
        variance, kind = d.constant([channels], 0.5, 2), d.randrange(6)
        if kind < 2 and d.dtype == "float32" and d.rank > 2:
            y = tf.compat.v1.nn.fused_batch_norm(y, scale, offset, mean, variance, is_training=False)[0]
        elif kind == 2:
            y = tf.nn.batch_normalization(y, mean, variance, offset, scale, 0.001)
        else:
            y = d.among(tf.nn.bias_add, tf.add, tf.multiply, tf.subtract)(y, offset)
        results.append(y)
    return [d.among(tf.nn.relu, tf.nn.relu6, tf.nn.elu, tf.tanh, tf.identity)(y), *d.sample(results, d.among(0, 0, 1))]


def convolution(d: Draw, x):
    image, channels, outputs = as_image(d, x), d.dims[-1], d.randint(1, 3)
    taps, stride = [d.randint(1, 3), d.randint(1, 2), channels, outputs], d.among(1, 1, 2)
    if d.chance(0.3):
        image = tf.pad(image, [[0, 0], [1, d.randint(0, 1)], [0, 1], [0, 0]], constant_values=d.among(0, 0, 1))
    op, outputs = d.among((tf.nn.conv2d, outputs), (tf.nn.depthwise_conv2d, outputs * channels))
    return finished(d, op(image, d.other(taps), [1, stride, stride, 1], d.among("SAME", "VALID")), outputs)


def dense(d: Draw, x):
    inputs, outputs, flipped = d.dims[-1], d.among(d.dims[-1], 2), d.chance(0.3)
    weights = d.other([outputs, inputs] if flipped else [inputs, outputs])
    return finished(d, tf.matmul(x, weights, transpose_b=flipped), outputs)


def pooled(d: Draw, x):
    pool = d.among(tf.nn.max_pool2d, tf.nn.avg_pool2d)
    return pool(as_image(d, x), d.randint(1, 2), d.randint(1, 2), "SAME")


def partitioned(d: Draw, x):
    parts = d.array(d.dims[:1], "int32", 0, 1)
    pieces = tf.dynamic_partition(x, parts, 2)
    return [tf.dynamic_stitch(tf.dynamic_partition(tf.range(tf.shape(x)[0]), parts, 2), pieces), pieces[0]]


def scattered(d: Draw, x):
    op = d.among(tf.tensor_scatter_nd_add, tf.tensor_scatter_nd_update, tf.tensor_scatter_nd_max)
    return op(x, d.indices((1, 1), d.dims[0]), d.other((1, *d.dims[1:])))


def _each(dtypes, form, ops, **options) -> list[Recipe]:
    return [Recipe(dtypes, lambda d, x, op=op: form(d, op, x), **options) for op in ops]


def _unary(_d, op, x):
    return op(x)


def _binary(d, op, x):
    return op(*d.sample([x, d.partner()], 2))


def _reduction(d, op, x):
    return op(x, d.among(None, d.axes(), d.axes()), keepdims=d.chance(0.4))


_LAYOUT = [
    *(sliced, sliced, window, reshaped, reshaped, transposed, gathered, split, unstacked, partitioned),
    lambda d, x: tf.concat([x, d.other(), x][: d.randint(1, 3)], d.axis()),
    lambda d, x: tf.stack([x, d.other()][: d.randint(1, 2)], d.axis(1)),
    lambda d, x: tf.expand_dims(x, d.axis(1)),
    lambda d, x: tf.squeeze(x, d.among(None, [axis for axis, size in enumerate(d.dims) if size == 1][:1])),
    lambda d, x: tf.tile(x, [d.among(1, 1, 2) for _ in d.dims]),
    lambda d, x: tf.reverse(x, d.axes()),
    lambda d, x: tf.roll(x, d.randint(-3, 3), d.axis()),
    lambda d, x: tf.broadcast_to(x, tf.shape(d.other(d.among(d.dims, (2, *d.dims))))),
    lambda d, x: tf.gather_nd(x, d.indices((2, 1), d.dims[0])),
    lambda d, x: tf.where(d.other(d.among(d.dims, (), d.dims[-1:]), "bool"), x, d.partner()),
    lambda d, x: tf.compat.v1.where(d.other(d.among(d.dims, d.dims[:1]), "bool"), x, d.other()),
    lambda d, x: tf.boolean_mask(x, tf.ensure_shape(d.other(d.dims[:1], "bool"), [None])),
    lambda d, x: tf.identity_n([x, d.other()]),
    lambda d, x: tf.ensure_shape(x, d.blurred(d.dims)),
    lambda d, x: tf.fill(tf.shape(x), d.other(())),
    lambda d, x: tf.shape_n([x, d.other()]),
    lambda d, x: tf.range(tf.shape(x)[d.axis()]),
    lambda d, x: tf.broadcast_dynamic_shape(tf.shape(x), tf.shape(d.partner())),
    lambda d, x: tf.io.parse_tensor(tf.io.serialize_tensor(x), d.dtype),
]
_ARITHMETIC = [
    *(neutral, neutral, scattered),
    lambda d, x: tf.add_n([x, d.other(), x]),
    lambda d, x: tf.negative(tf.negative(x)),
    lambda d, x: tf.cumsum(x, d.axis(), d.chance(0.5), d.chance(0.5)),
    lambda d, x: tf.clip_by_value(x, tf.constant(0, d.dtype), tf.constant(2, d.dtype)),
    lambda d, x: tf.pad(x, [[d.randint(0, 1), d.randint(0, 1)] for _ in d.dims], d.among("CONSTANT", "SYMMETRIC")),
    lambda d, x: tf.math.unsorted_segment_sum(x, d.indices(d.dims[:1], 3), 3),
    lambda d, x: tf.linalg.band_part(x, d.randint(-1, 1), d.randint(-1, 1)),
    lambda d, x: d.among(tf.linalg.diag, tf.linalg.diag_part, tf.linalg.matrix_transpose)(x),
    lambda d, x: tf.einsum("...i,ij->...j", x, d.other([d.dims[-1]] * 2)),
    lambda d, x: tf.tensordot(x, d.other([d.dims[-1], 2]), 1),
    lambda d, x: tf.space_to_batch(as_image(d, x), [1, 2], [[0, 0], [0, (1, 1, *d.dims)[-2] % 2]]),
]
_SMOOTH = [
    *(convolution, convolution, convolution, dense, dense, dense, pooled),
    lambda d, x: x / (tf.abs(d.partner()) + 1),
    lambda d, x: d.among(tf.sqrt, tf.math.rsqrt, tf.math.log, tf.math.reciprocal)(tf.square(x) + 1),
    lambda d, x: tf.pow(tf.abs(x) + 1, d.constant((), -1, 2)),
    lambda d, x: d.among(tf.nn.softmax, tf.nn.log_softmax)(x),
    lambda d, x: tf.nn.moments(x, d.axes(), keepdims=d.chance(0.5)),
    lambda d, x: tf.image.resize(as_image(d, x), [3, 2], d.among("bilinear", "nearest", "area")),
    lambda d, x: tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(d.other()), x),
    lambda d, x: tf.signal.fft(tf.cast(x, tf.complex64)),
]
_JUMPING = [
    lambda d, x: tf.cast(tf.abs(x) if d.dtype != "uint8" else x, d.among(*FLOATS, "int32", "int64", "bool")),
    lambda d, x: tf.cast(tf.cast(x, d.among("float16", "bfloat16", "int32", "float64", "complex64")), d.dtype),
    lambda d, x: tf.cast(tf.cast(x, tf.int32), d.choice(NUMBERS)),
    lambda d, x: d.among(tf.math.floormod, tf.math.floordiv)(x, tf.constant(d.among(2, 3), d.dtype)),
    lambda d, x: d.among(tf.argmax, tf.argmin)(x, d.axis(), d.among(tf.int32, tf.int64)),
    lambda d, x: tuple(tf.math.top_k(x, d.randint(1, 2))),
    lambda d, x: tf.sort(x, d.axis()),
    lambda d, x: tuple(tf.unique_with_counts(tf.reshape(x + tf.zeros_like(x), [-1]))),
    lambda d, x: tf.where(x),
    lambda d, x: tf.one_hot(tf.cast(x, tf.int32), 3, axis=d.among(-1, 0)),
    lambda d, x: tf.sparse.to_dense(tf.sparse.from_dense(x)),
]
_TEXT = [
    lambda d, x: tf.strings.join([x, d.other()], "-"),
    lambda d, x: tf.strings.reduce_join(x, d.axis()),
    lambda d, x: d.among(tf.strings.length, tf.strings.upper, tf.strings.strip)(x),
    lambda d, x: tf.strings.to_hash_bucket_fast(x, 7),
    lambda d, x: tf.strings.split(tf.reshape(x, [-1]), "-").to_tensor(),
    lambda d, x: tf.equal(x, d.partner()),
]
_CURVES = [tf.tanh, tf.sigmoid, tf.exp, tf.sin, tf.atan, tf.math.erf, tf.nn.softplus, tf.nn.silu, tf.nn.gelu]
_COMPARISONS = [tf.less, tf.greater_equal, tf.equal, tf.not_equal]

OP_RECIPES = [
    *(Recipe(ANY, build) for build in _LAYOUT),
    *(Recipe(NUMBERS, build) for build in _ARITHMETIC),
    *(Recipe(FLOATS, build, Trait.ROUNDED) for build in _SMOOTH),
    *(Recipe(REALS, build, jumps=True) for build in _JUMPING),
    *(Recipe(["string"], build) for build in _TEXT),
    *_each(ANY, _unary, [tf.identity, tf.stop_gradient, tf.zeros_like, tf.shape, tf.size, tf.rank]),
    *_each(NUMBERS, _unary, [tf.negative, tf.square, tf.ones_like]),
    *_each(NUMBERS, _binary, [tf.add, tf.add, tf.subtract, tf.multiply, tf.multiply, tf.math.squared_difference]),
    *_each(NUMBERS, _reduction, [tf.reduce_sum]),
    # TensorFlow rounds every partial product of 16-bit floats.
    *_each((*FLOATS, *INTEGERS, "complex64"), _reduction, [tf.reduce_prod]),
    *_each(REALS, _unary, [tf.abs, tf.nn.relu, tf.nn.relu6]),
    *_each(REALS, _binary, [tf.maximum, tf.minimum]),
    *_each(REALS, _reduction, [tf.reduce_max, tf.reduce_min]),
    *_each(REALS, _unary, [tf.floor, tf.round, tf.sign], jumps=True),
    *_each(REALS, _binary, _COMPARISONS, jumps=True),
    *_each(FLOATS, _unary, _CURVES, traits=Trait.ROUNDED),
    *_each((*FLOATS, "int32"), _reduction, [tf.reduce_mean], traits=Trait.ROUNDED),
    *_each(INTEGERS, _binary, [tf.bitwise.bitwise_and, tf.bitwise.bitwise_xor]),
    *_each(INTEGERS, _unary, [tf.strings.as_string]),
    *_each(["complex64"], _unary, [tf.math.real, tf.math.conj]),
    *_each(["bool"], _binary, [tf.logical_and, tf.logical_or]),
    *_each(["bool"], _reduction, [tf.reduce_any, tf.reduce_all]),
    *_each(["bool"], _unary, [tf.logical_not, lambda x: tf.cast(x, tf.float32)]),
]
