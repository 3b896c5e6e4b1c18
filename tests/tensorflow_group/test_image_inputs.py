"""TensorFlow loads a model that takes image files, saves it again, and gives the pixels of `tf.image.resize`."""

import numpy as np
import pytest
from PIL import Image

from graphtool import edited, save
from tests.edited_models import exported
from tests.rewrite.editing.test_converted_inputs import KINDS, image_file

pytestmark = pytest.mark.tensorflow
tf = pytest.importorskip("tensorflow")


def resized(file, channels):
    try:
        image = tf.io.decode_image(file, channels, expand_animations=False)
    except tf.errors.InvalidArgumentError:  # The format cannot be decoded to these channels.
        rgb = tf.io.decode_image(file, 3, expand_animations=False)
        alpha = [[0, 0], [0, 0], [0, 1]]
        image = tf.image.rgb_to_grayscale(rgb) if channels == 1 else tf.pad(rgb, alpha, constant_values=255)
    return tf.image.resize(image, (6, 8))


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_it_serves_the_resized_images(tmp_path, channels):
    noise = np.random.default_rng(0).integers(0, 256, (12, 17, 4), np.uint8)
    files = [image_file(Image.fromarray(noise[n:, n:]).convert(mode), kind) for n, (kind, mode) in enumerate(KINDS)]
    source = exported(tmp_path, lambda model, x: {"y": x * model.a[0]}, shape=(None, 6, 8, channels))
    save(edited(source, decode_images="x"), tmp_path / "edited")
    loaded = tf.saved_model.load(str(tmp_path / "edited"))
    tf.saved_model.save(loaded, str(tmp_path / "again"), signatures=loaded.signatures)
    for model in (loaded, tf.saved_model.load(str(tmp_path / "again"))):
        serve = model.signatures["serving_default"]
        np.testing.assert_array_equal(serve(x=tf.constant(files))["y"], [resized(file, channels) for file in files])
        assert serve(x=tf.constant([], tf.string))["y"].shape == (0, 6, 8, channels)
