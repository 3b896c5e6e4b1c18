"""Ops that call functions, route refs, or have no inputs."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import function

from tools.oracle.scenario import Fed, Steps
from tools.oracle.scenarios._building import internal, variable, written_by

v1, raw = tf.compat.v1, tf.raw_ops
FLOAT = {"Tout": [tf.float32]}


def traced(python_function: object, *dtypes: tf.DType) -> object:
    return function.Defun(*(dtypes or [tf.float32]))(python_function)


def branches() -> Steps:
    x, index = v1.placeholder(tf.float32), v1.placeholder(tf.int32)
    choices = [traced(lambda x: x + 1), traced(lambda x: x * 10), traced(lambda x: -x)]
    cases = [op(branch_index=index, input=[x], branches=choices, **FLOAT) for op in (raw.Case, raw.StatelessCase)]
    yield from (Fed(cases, {x: [2, 3], index: chosen}) for chosen in (0, 1, 2, 3, -1, [0, 1]))
    either = {"input": [x], "then_branch": choices[0], "else_branch": choices[1], **FLOAT}
    for truth in (True, False, 0.0, 2, "", "a", [0], np.zeros(0, np.int32)):
        yield Fed([raw.If(cond=truth, **either), internal("_If", cond=truth, **either)], {x: 2})
    routed = internal("_SwitchN", data=x, output_index=index, num_outs=3)
    merged = raw.Merge(inputs=[output * (number + 1) for number, output in enumerate(routed)])
    yield from (Fed(merged, {x: 2, index: chosen}) for chosen in (0, 1, 2, 7, -1))


def loops() -> Steps:
    x = v1.placeholder(tf.float32, [])
    parts = {"input": [x], "cond": traced(lambda x: x < 20), "body": traced(lambda x: x * 3)}
    yield from (Fed([raw.While(**parts), internal("_While", **parts)], {x: start}) for start in (1, 50))
    body = traced(lambda i, total: total * 2 + tf.cast(i, tf.float32), tf.int32, tf.float32)
    for start, limit, delta in ((0, 4, 1), (1, 8, 3), (5, 0, -2), (2, 2, 1), (2, 2, 0), (0, 3, -1), (0, 3, 0)):
        yield raw.For(start=start, limit=limit, delta=delta, input=[1.0], body=body)


def calls() -> Steps:
    x, double = v1.placeholder(tf.float32, [None]), traced(lambda x: x * 2)
    results = [op(args=[x], f=double, **FLOAT) for op in (raw.PartitionedCall, raw.StatefulPartitionedCall)]
    own_cpu = "/job:localhost/replica:0/task:0/device:CPU:0"
    results.append(raw.RemoteCall(target=own_cpu, args=[x], f=double, **FLOAT))
    batching = {"num_batch_threads": 1, "max_batch_size": 4, "batch_timeout_micros": 1, "allowed_batch_sizes": [4]}
    scaled = traced(lambda x, factor: x * factor, tf.float32, tf.float32)
    results.append(raw.BatchFunction(in_tensors=[x], captured_tensors=[3.0], f=scaled, **batching, **FLOAT))
    yield Fed(results, {x: [1, 2]})


def refs() -> Steps:
    (first, initialize_first), (second, initialize_second) = (variable(value, is_ref=True) for value in (1, 100))
    pred, index = v1.placeholder(tf.bool, []), v1.placeholder(tf.int32, [])
    yield [initialize_first, initialize_second]
    for passed in (raw.RefIdentity(input=first), raw.DebugGradientRefIdentity(input=first)):
        yield from (raw.AssignAdd(ref=passed, value=1), tf.identity(first))
    selected = raw.AssignAdd(ref=raw.RefSelect(index=index, inputs=[first, second]), value=10)
    yield from (Fed(selected, {index: chosen}) for chosen in (0, 1, 2))
    otherwise, then = raw.RefSwitch(data=first, pred=pred)
    merged, taken = raw.RefMerge(inputs=[raw.AssignSub(ref=otherwise, value=5), raw.AssignAdd(ref=then, value=7)])
    yield from (Fed([raw.AssignAdd(ref=merged, value=1), taken], {pred: truth}) for truth in (True, False))
    yield [tf.identity(first), tf.identity(second)]


def ref_loop() -> Steps:
    ref, initializer = variable(1, is_ref=True)
    entered = raw.RefEnter(data=ref, frame_name="loop")
    limit, step = (raw.Enter(data=value, frame_name="loop", is_constant=True) for value in (10, 4))
    merged, _ = raw.RefMerge(inputs=[entered, entered])
    done, going = raw.RefSwitch(data=merged, pred=raw.LoopCond(input=merged < limit))
    merged.op._update_input(1, raw.RefNextIteration(data=raw.AssignAdd(ref=going, value=step)))
    yield from (initializer, raw.AssignAdd(ref=raw.RefExit(data=done), value=100), tf.identity(ref))


def sources() -> Steps:
    written_by(22)
    fed = raw.PlaceholderV2(dtype=tf.int32, shape=[None])
    yield Fed(tf.identity(fed), {fed: [1, 2]})
    yield internal("HostConst", value=tf.make_tensor_proto([1, 2]), dtype=tf.int32)
    yield from (raw.DeviceIndex(device_names=names) for names in (["GPU", "CPU"], ["CPU"], ["GPU", "TPU"]))
    yield [raw.FakeParam(dtype=tf.float32, shape=shape).op for shape in ([2, 3], [None, 2])]  # Its value is undefined.
    yield [raw.ToBool(input=value) for value in (0, 0.5, "", "a", False, [0], np.zeros((0, 2)), np.uint8(2))]
    yield raw.Timestamp() > 1.6e9
    yield internal("_HostCast", x=[1.5, -2.5], DstT=tf.int32)
    rows = [tf.constant([[1, 2]]), tf.constant([[3, 4]])]
    yield raw.ParallelConcat(values=rows, shape=[2, 2])


SCENARIOS = {
    "branches": branches,
    "loops": loops,
    "calls": calls,
    "refs": refs,
    "ref-loop": ref_loop,
    "sources": sources,
}
