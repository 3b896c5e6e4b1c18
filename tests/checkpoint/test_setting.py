import ml_dtypes
import numpy as np
import pytest

import graphtool
from graphtool import GraphError, load_checkpoint, set_checkpoint_values, write_checkpoint
from graphtool.compare.checkpoints import compare_checkpoints
from tests.stored_models import GRID, MODELS

KEY = "kernel/.ATTRIBUTES/VARIABLE_VALUE"


@pytest.fixture
def source(tmp_path):
    names = {"kernel": "dense/w", "first": "twin", "second": "twin"}
    variables = {attribute: graphtool.Variable(np.float16([1, 2]), name=name) for attribute, name in names.items()}
    return graphtool.Checkpoint(**variables).write(tmp_path / "old")


@pytest.mark.parametrize("name", [KEY, "kernel", "dense/w", "dense/w:0"])
def test_a_variable_is_set_by_any_of_its_names(tmp_path, source, name):
    new = load_checkpoint(set_checkpoint_values(source, {name: [3, -np.inf]}, tmp_path / "new"))
    assert (new[KEY].dtype, new[KEY].tolist()) == (np.float16, [3, -np.inf])
    assert [change.key for change in compare_checkpoints(load_checkpoint(source), new)] == [KEY]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"kernal": [1, 2]}, "(?s)no key or variable 'kernal'.*did you mean 'kernel'"),
        ({"twin": [1, 2]}, "(?s)several variables.*first/.*second/"),
        ({"kernel": [1, 2], "dense/w": [1, 2]}, "both mean the key"),
        ({"kernel": 1}, r"is float16 \[2\], but the new value has the shape \[\]"),
        ({"kernel": ["a", "b"]}, r"is float16 \[2\], but .*cannot convert string"),
        ({"kernel": [1, 70_000]}, "holds 70000, which is too large"),
    ],
)
def test_what_does_not_fit_is_refused(tmp_path, source, values, message):
    with pytest.raises(GraphError, match=message):
        set_checkpoint_values(source, values, tmp_path / "new")
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("name", ["sharded", "legacy_sharded"])
def test_a_sliced_tensor_is_set_as_a_whole(tmp_path, name):
    prefix = set_checkpoint_values(MODELS / name, {"grid": -GRID}, tmp_path / "new")
    np.testing.assert_array_equal(load_checkpoint(prefix)["grid"], -GRID)


def test_each_value_keeps_its_dtype(tmp_path):
    values = {"qint8": [1, 2, 3], "bfloat16": np.float64([1, 2, 3]), "string": ["a", "b", "c\0"]}
    new = load_checkpoint(set_checkpoint_values(MODELS / "types", values, tmp_path / "new"))
    assert [new.entries[key].dtype.name for key in values] == list(values)
    assert (new["bfloat16"].dtype, new["string"][2]) == (ml_dtypes.bfloat16, b"c\0")


def test_a_float_is_not_rounded_to_an_integer(tmp_path):
    with pytest.raises(GraphError, match=r"'step' is int32 \[\], but the new value, of float64,"):
        set_checkpoint_values(write_checkpoint(tmp_path / "m", {"step": 1}), {"step": np.array(1.5)}, tmp_path / "m")
