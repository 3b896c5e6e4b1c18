import tracemalloc
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from graphtool import FileError, GraphError, average_checkpoints, load_checkpoint, write_checkpoint
from graphtool.checkpoint.bundle import shard_path
from graphtool.checkpoint.identity import are_identical
from tests.stored_models import GRID, MODELS, flip_byte


def written(folder, *checkpoints):
    return [write_checkpoint(folder / f"c{number}", tensors) for number, tensors in enumerate(checkpoints)]


def mean_of(folder, *checkpoints):
    return load_checkpoint(average_checkpoints(written(folder, *checkpoints), folder / "mean"))


def test_floats_are_averaged_and_all_else_comes_from_the_last(tmp_path):
    first = {"w": [1.0, 2.0], "z": np.complex64(1j), "step": 1, "word": "a", "t-keys": ["x"], "t-values": [1.0]}
    last = {"w": [2.0, 6.0], "z": np.complex64(3), "step": 4, "word": "b", "t-keys": ["y", "x"], "t-values": [5.0, 3.0]}
    mean = {key: value.tolist() for key, value in mean_of(tmp_path, first, last).items()}
    assert mean == {"w": [1.5, 4], "z": 1.5 + 0.5j, "step": 4, "word": b"b", "t-keys": [b"y", b"x"], "t-values": [5, 3]}


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
def test_a_mean_is_the_exact_one_rounded_once(tmp_path, dtype):
    values = np.random.default_rng(0).uniform(30_000, 60_000, (7, 50)).astype(dtype)
    exact = [float(sum(Fraction(float(value)) for value in column) / 7) for column in values.T]
    mean = mean_of(tmp_path, *({"v": row} for row in values))["v"]
    assert mean.tobytes() == np.array(exact).astype(dtype).tobytes()


def test_extreme_doubles_neither_overflow_nor_move(tmp_path):
    rows = [[0.1, big, np.inf, np.nan, 5e-324] for big in (1.5e308, 1.5e308, 0.0)]
    mean = mean_of(tmp_path, *({"v": np.float64(row)} for row in rows))["v"]
    np.testing.assert_array_equal(mean, [0.1, 1e308, np.inf, np.nan, 5e-324])


@pytest.mark.parametrize("name", ["types", "sharded", "legacy_types", "legacy_sharded", "lookup"])
def test_the_mean_of_equal_checkpoints_is_that_checkpoint(tmp_path, name):
    mean = load_checkpoint(average_checkpoints([MODELS / name] * 3, tmp_path / "mean"))
    assert are_identical(mean, load_checkpoint(MODELS / name))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", ["sharded", "legacy_sharded"])
def test_tensors_need_not_be_sliced_alike(tmp_path, name, order):
    sliced = load_checkpoint(MODELS / name)
    whole = write_checkpoint(tmp_path / "whole", {**sliced, "grid": 3 * GRID})
    mean = load_checkpoint(average_checkpoints([sliced, whole][::order], tmp_path / "mean"))
    np.testing.assert_array_equal(mean["grid"], 2 * GRID)


def test_a_large_tensor_is_never_in_memory(tmp_path):
    sources = written(tmp_path, *({"v": np.full(2**23, fill, np.float32)} for fill in (1, 2)))
    tracemalloc.start()
    prefix = average_checkpoints(sources, tmp_path / "mean")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24
    assert (load_checkpoint(prefix)["v"] == 1.5).all()


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"v": [1.0, 2.0]}, r"'v' is float32 \[1\] in '.*c0' but float32 \[2\] in '.*c1'"),
        ({"v": [1]}, r"'v' is float32 \[1\] in '.*c0' but int32 \[1\] in '.*c1'"),
        ({"v": [1.0], "w": 1}, r"'w' is in '.*c1' but not in '.*c0'"),
        ({"w": [1.0]}, r"'v' is in '.*c0' but not in '.*c1' \(and 1 more key"),
    ],
)
def test_a_difference_is_one_error_that_names_both_sides(tmp_path, other, message):
    with pytest.raises(GraphError, match=message) as raised:
        mean_of(tmp_path, {"v": [1.0]}, other)
    assert len(raised.value.diagnostics) == 1
    assert len(list(tmp_path.iterdir())) == 4


@pytest.mark.parametrize("damaged", [0, 1, 2])
def test_damage_in_any_source_is_named(tmp_path, damaged):
    sources = written(tmp_path, *[{"v": [1.0]}] * 3)
    flip_byte(shard_path(sources[damaged], 0, 1), 0)
    with pytest.raises(FileError, match=rf"c{damaged}\.data-00000-of-00001: the checksum"):
        average_checkpoints(sources, tmp_path / "mean")
    assert len(list(tmp_path.iterdir())) == 6
