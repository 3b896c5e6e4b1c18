import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import graphtool
from graphtool import GraphError, edited
from graphtool.model.serving import add_signature
from graphtool.model.signatures import SignatureTensors
from graphtool.tensors import dtypes
from graphtool.tensors.codec import encode_tensor
from tests.builders import add, constant
from tests.edited_models import A, X, call, checked, exported, rewritten
from tests.rewriting import define, ops, run, starting

BYTES = np.uint8([[1, 2], [3, 200]])
KINDS = [("JPEG", "L"), ("JPEG", "RGB"), ("PNG", "LA"), ("PNG", "RGBA"), ("GIF", "L"), ("BMP", "L"), ("BMP", "RGB")]


def passing(shape=(2,), dtype="float32"):
    graph = starting(shape, dtype)
    add(graph, "y", "Identity", "x")
    return graph


def image_file(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def grey_files():
    """Return files of every kind and of different sizes, each of one shade, and those shades."""
    shades = [16 * (index + 1) for index in range(len(KINDS))]
    images = (Image.new("L", (shade // 4, 7), shade).convert(mode) for shade, (_, mode) in zip(shades, KINDS))
    frames = {"save_all": True, "append_images": [Image.new("L", (20, 7), 255)]}
    files = [image_file(image, kind, **(frames if kind == "GIF" else {})) for image, (kind, _) in zip(images, KINDS)]
    return np.array(files, object), shades


def test_a_placeholder_keeps_its_name_and_is_cast():
    result = run(edited(passing(), dtypes={"x": "uint8"}), x=BYTES[1])
    assert (result.dtype, result.tolist()) == (np.float32, [3, 200])


def test_values_pass_unrounded_to_a_cast_inside_functions(tmp_path):
    inner = graphtool.function(lambda x: graphtool.cast(graphtool.raw_ops.Reshape(tensor=x, shape=[-1, 2]), "float32"))
    source = exported(
        tmp_path, lambda m, x: {"y": inner(x) * m.a, "n": graphtool.raw_ops.Shape(input=x)}, dtype="uint8"
    )
    model = rewritten(tmp_path, source, dtypes={"x": "float32"})
    assert {key: value.tolist() for key, value in call(model, x=X).items()} == {"y": (X * A).tolist(), "n": [2, 2]}
    assert_array_equal(call(model, "other", x=BYTES)["y"], BYTES * A)
    assert "Cast" not in ops(model)
    assert checked(source, dtypes={"x": "float32"}).agreed == 4


@pytest.mark.parametrize("op", ["Identity", "PreventGradient", "DeepCopy", "GuaranteeConst"])
def test_values_pass_unrounded_through_any_identity(op):
    graph = starting(dtype="int32")
    add(graph, "same", op, "x")
    add(graph, "y", "Cast", "same", SrcT="int32", DstT="float32")
    assert run(edited(graph, dtypes={"x": "float32"}), x=[1.5, 2.5]).tolist() == [1.5, 2.5]


def test_what_computes_with_the_old_dtype_still_gets_it():
    graph = starting(dtype="int32")
    add(graph, "y", "Cast", "x", SrcT="int32", DstT="float32")
    add(graph, "z", "Neg", "x")
    results = run(edited(graph, dtypes={"x": "float32"}), ["y:0", "z:0"], x=[1.5, 2.5])
    assert [each.tolist() for each in results] == [[1.5, 2.5], [-1, -2]]


@pytest.mark.parametrize(("op", "message"), [("StatelessIf", "cannot arrive unrounded"), ("f", "more than 500 calls")])
def test_a_cast_that_cannot_be_brought_out_is_refused(op, message):
    graph = starting(dtype="uint8")
    f = define(graph, "f", {"v": dtypes.uint8}, lambda body: [add(body, "c", "Cast", "v", SrcT="uint8", DstT="float")])
    if op == "f":
        f.body.update_node(f.effects, control_inputs=[add(f.body, "again", "f", "v")])
        add(graph, "y", "f", "x")
    else:
        types = {"Tcond": "bool", "Tin": ["uint8"], "Tout": ["float32"]}
        add(graph, "y", op, constant(graph, "flag", True).name, "x", then_branch="f", else_branch="f", **types)
    with pytest.raises(GraphError, match=message):
        edited(graph, dtypes={"x": "float32"})


def test_another_signature_keeps_the_placeholder_that_it_shared():
    graph = passing((None, 1, 1, 3))
    for key in ("serving_default", "other"):
        add_signature(graph, {"x": "x"}, {"y": "y"}, key)
    pixel, file = np.float32([[[[1, 2, 3]]]]), image_file(Image.new("RGB", (2, 2), (1, 2, 3)))
    for edits, value in (({"dtypes": {"x": "uint8"}}, pixel.astype(np.uint8)), ({"decode_images": "x"}, [file])):
        model = edited(graph, **edits)
        assert_array_equal(call(model, x=value)["y"], pixel)
        assert_array_equal(call(model, "other", x=pixel + 0.5)["y"], pixel + 0.5)
        assert model.meta.signature_def["other"] == graph.meta.signature_def["other"]


@pytest.mark.parametrize(("default", "kept"), [(3.0, [3]), (0.5, [])])
def test_a_default_stays_if_the_new_dtype_holds_it(default, kept):
    graph = graphtool.Graph()
    add(graph, "x", "PlaceholderWithDefault", constant(graph, "default", default).name, dtype="float32", shape=())
    add(graph, "y", "Neg", "x")
    add_signature(graph, {"x": "x"}, {"y": "y"})
    graph.meta.signature_def["serving_default"].defaults["x"].CopyFrom(encode_tensor(np.array(default, np.float32)))
    model = edited(graph, dtypes={"x": "int32"})
    signature = SignatureTensors(model, "serving_default")
    assert signature.definition.inputs["x"].dtype == dtypes.int32.enum
    assert list(signature.defaults().values()) == kept
    assert [-run(model) for _ in model["x"].inputs] == kept


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_files_of_every_kind_and_size_make_one_batch(channels):
    graph = edited(passing((None, 2, 3, channels)), decode_images="x")
    files, shades = grey_files()
    expected = np.float32([[shade] * 3 + [255] for shade in shades])[:, None, None, :channels]
    assert_array_equal(run(graph, x=files), np.broadcast_to(expected, (len(files), 2, 3, channels)))
    assert run(graph, x=files[:0]).shape == (0, 2, 3, channels)


@pytest.mark.parametrize(
    ("shape", "dtype", "scale", "expected"),
    [
        ((None, 1, 4, 1), "float32", None, [0, 63.75, 191.25, 255]),
        ((1, 1, 4, 1), "float16", (-1, 1), [-1, -0.5, 0.5, 1]),
        ((1, 4, 1), "uint8", None, [0, 64, 191, 255]),
        ((None, 1, 5), "float32", (0, 1), [0, 0.1, 0.5, 0.9, 1]),
        ((None, 3, 1, 2), "int8", (-128, 127), [-128, 127] * 3),
    ],
)
def test_pixels_are_resized_from_their_centres_and_scaled(shape, dtype, scale, expected):
    file = image_file(Image.fromarray(np.uint8([[0, 255]])))
    graph = edited(passing(shape, dtype), decode_images={"x": scale})
    result = run(graph, x=file if shape == (1, 4, 1) else [file])
    assert (result.dtype, result.shape) == (np.dtype(dtype), tuple(size or 1 for size in shape))
    assert_allclose(result.ravel(), expected, atol=1e-6)


def test_the_check_feeds_both_graphs_the_same_picture(tmp_path):
    source = exported(tmp_path, lambda model, x: {"y": x * model.a}, shape=(None, None, None, 1))
    edits = {"decode_images": {"x": (0, 1)}, "shapes": {"x": (None, 2, 2, 1)}}
    assert checked(source, **edits).agreed == 2
    with pytest.raises(GraphError, match="has changed"):
        checked(source, variables={"a": [0, 0]}, **edits)


@pytest.mark.parametrize(
    ("shape", "dtype", "edits", "message"),
    [
        ((2,), "float32", {"dtypes": {"x": "string"}}, "takes float32, and string cannot be cast"),
        ((2,), "float32", {"dtypes": {"x": "flot32"}}, "flot32"),
        ((2,), "float32", {"dtypes": {"y": "uint8"}}, "only a placeholder"),
        ((1, 2, 2, 3), "float32", {"dtypes": {"x": "uint8"}, "decode_images": "x"}, "two edits"),
        ((1, None, None, 3), "float32", {"decode_images": "x"}, r"shape \[1,\?,\?,3\].*\n.*`shapes=`"),
        ((1, 8, 8, 2), "float32", {"decode_images": "x"}, "1, 3 or 4 channels"),
        ((3, 8, 8), "float32", {"decode_images": "x"}, "1, 3 or 4 channels"),
        (None, "float32", {"decode_images": "x"}, "known height"),
        ((1, 2, 2, 3), "string", {"decode_images": "x"}, "it takes string"),
        ((1, 2, 2, 3), "int8", {"decode_images": "x"}, "cannot hold pixels from 0 to 255"),
        ((1, 2, 2, 3), "float32", {"decode_images": {"x": (1, 1)}}, "two different numbers"),
    ],
)
def test_bad_conversions_are_refused(shape, dtype, edits, message):
    with pytest.raises(GraphError, match=message):
        edited(passing(shape, dtype), **edits)
