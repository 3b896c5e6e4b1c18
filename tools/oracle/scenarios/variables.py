"""Ref and resource variables, and random ops from one step to the next."""

from functools import partial

import numpy as np
import tensorflow as tf

from tools.oracle.scenario import Fed, Steps

v1, raw = tf.compat.v1, tf.raw_ops


def updates(use_resource: bool, dtype: str) -> Steps:
    start = (np.arange(12).reshape(4, 3) * 7 - 30).astype(dtype)
    variable = v1.Variable(start, use_resource=use_resource)
    indices, values = v1.placeholder(tf.int32), v1.placeholder(dtype)
    yield from (v1.is_variable_initialized(variable), variable.value(), variable.assign_add(start))
    yield from (variable.initializer, v1.is_variable_initialized(variable), tf.shape(variable))
    for assign in (variable.assign_add, variable.assign_sub, variable[1:, ::-2].assign):
        yield from (Fed(assign(values), {values: value}) for value in (start, start[:3, :2]))
    for name in ("Add", "Sub", "Mul", "Div", "Min", "Max", "Update"):
        if use_resource:
            scatter = getattr(raw, f"ResourceScatter{name}")(resource=variable.handle, indices=indices, updates=values)
        else:
            scatter = getattr(raw, f"Scatter{name}")(ref=variable._ref(), indices=indices, updates=values).op
        for rows, update in (([2, 0, 2], start[:3] // 4), ([[1], [3]], -2), ([4], start[:1]), ([0], start[:2])):
            yield from (Fed(scatter, {indices: rows, values: update}), variable.value())
    for scatter_nd in (v1.scatter_nd_add, v1.scatter_nd_sub, v1.scatter_nd_update):
        for places, update in (([[0, 1], [3, 2]], [5, 6]), ([[2]], start[:1]), ([[0, 3]], [1])):
            yield Fed(scatter_nd(variable, indices, values), {indices: places, values: update})
    yield from (Fed(tf.gather(variable, indices), {indices: rows}) for rows in (1, [[3, 0]], [-1]))
    yield [tf.gather_nd(variable, [[1, 2]]), tf.gather(variable, [[0], [1], [2], [0]], batch_dims=1)]


def identities() -> Steps:
    first, alias, other = (
        raw.VariableV2(shape=[2], dtype=tf.int32, shared_name="v", container=container) for container in ("", "", "c")
    )
    value = v1.placeholder(tf.int32)
    assign = raw.Assign(ref=first, value=value)
    yield from (Fed(assign, {value: [1, 2, 3]}), Fed(assign, {value: [1, 2]}), tf.identity(alias), tf.identity(other))
    yield Fed(raw.Assign(ref=alias, value=value, validate_shape=False), {value: [[5]]})
    legacy = raw.Variable(shape=[], dtype=tf.int32)
    yield raw.Assign(ref=legacy, value=[1, 2, 3], validate_shape=False)
    scratch = raw.Assign(ref=raw.TemporaryVariable(shape=[2], dtype=tf.int32, var_name="t"), value=[3, 4])
    yield from [raw.DestroyTemporaryVariable(ref=raw.AssignAdd(ref=scratch, value=[1, 1]), var_name="t")] * 2
    for use_resource in (False, True):
        counter = v1.Variable(0, use_resource=use_resource)
        yield from (counter.initializer, *[counter.count_up_to(2)] * 3)
    yield from (raw.VariableShape(input=counter.handle), raw.DestroyResourceOp(resource=counter.handle))
    yield from (counter.value(), counter.is_initialized(), counter.initializer, counter.value())


def seeded_streams() -> Steps:
    seeds = {"seed": 1, "seed2": 2}
    sampler = {"true_classes": np.array([[1]]), "num_true": 1, "num_sampled": 3, "unique": True, "range_max": 50}
    draws = [
        raw.RandomUniform(shape=[3], dtype=tf.float32, **seeds),
        raw.RandomStandardNormal(shape=[3], dtype=tf.float64, **seeds),
        raw.TruncatedNormal(shape=[5], dtype=tf.float32, **seeds),
        raw.RandomUniformInt(shape=[3], minval=0, maxval=99, **seeds),
        raw.RandomShuffle(value=tf.range(7), **seeds),
        raw.Multinomial(logits=tf.zeros([2, 9]), num_samples=5, **seeds),
        raw.RandomGamma(shape=[3], alpha=[0.5, 2.0], **seeds),
        raw.RandomPoissonV2(shape=[3], rate=[3.0, 20.0], **seeds),
        raw.LogUniformCandidateSampler(**sampler, **seeds),
    ]
    yield from [draws] * 3


def generator() -> Steps:
    state = tf.Variable(np.array([-300, 4, 5]))
    source = {"resource": state.handle, "algorithm": np.int64(1)}
    yield state.initializer
    for draw in (
        raw.RngReadAndSkip(resource=state.handle, alg=1, delta=np.uint64(3)),
        raw.RngSkip(**source, delta=np.int64(2)),
        raw.StatefulUniform(**source, shape=[3]),
        raw.StatefulStandardNormalV2(**source, shape=[3]),
        raw.StatefulTruncatedNormal(**source, shape=[3]),
        raw.StatefulUniformFullInt(**source, shape=[3]),
        raw.StatefulUniformInt(**source, shape=[3], minval=1, maxval=9),
    ):
        yield from (draw, state.value())


SCENARIOS = {
    f"{kind}-{dtype}": partial(updates, kind == "resource", dtype)
    for kind in ("ref", "resource")
    for dtype in ("float32", "int32")
} | {"identities": identities, "seeded-streams": seeded_streams, "generator": generator}
