"""Write the TensorBoard logs in tests/models/logs/ with TensorFlow. Run it as `python tools/record_event_logs.py`."""

import shutil
from pathlib import Path

import tensorflow as tf

FOLDER = Path(__file__).resolve().parents[1] / "tests" / "models" / "logs"


@tf.function
def double(x):
    return 2 * x


@tf.function
def rectify(x):
    return tf.nn.relu(x)


def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    with tf.Graph().as_default() as graph:
        tf.add(tf.compat.v1.placeholder(tf.float32, [2], name="x"), 1.0, name="y")
        tf.compat.v1.summary.FileWriter(str(FOLDER / "v1"), graph).close()
    with tf.summary.create_file_writer(str(FOLDER / "traces")).as_default(step=0):
        for function in (double, rectify):
            tf.summary.trace_on(graph=True)
            function(tf.ones(2) - 3)  # The eager ops here are traced too.
            tf.summary.trace_export(function.__name__)
            tf.summary.scalar("loss", 0.5)
    for file in list(FOLDER.glob("*/*")):
        file.rename(file.with_name("events.out.tfevents.1"))


if __name__ == "__main__":
    main()
