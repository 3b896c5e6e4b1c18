import numpy as np
import pytest

import graphtool


@pytest.fixture
def prefix(tmp_path):
    return graphtool.write_checkpoint(tmp_path / "model", {"dense/kernel": np.float32([[1, 2]]), "step": np.int64(7)})


def test_variables_are_listed_with_their_shapes(prefix):
    assert graphtool.list_variables(prefix.parent) == [("dense/kernel", [1, 2]), ("step", [])]


def test_a_reader_answers_as_tensorflows_does(prefix):
    reader = graphtool.load_checkpoint(prefix)
    assert reader.has_tensor("step") and not reader.has_tensor("dense")
    assert reader.get_tensor("dense/kernel").tolist() == [[1, 2]]
    assert reader.get_variable_to_shape_map() == {"dense/kernel": [1, 2], "step": []}
    assert reader.get_variable_to_dtype_map()["step"].name == "int64"


def test_a_variable_is_found_by_its_tensor_name_too(prefix):
    assert graphtool.load_variable(prefix, "step:0") == 7


def test_a_missing_key_names_the_nearest(prefix):
    with pytest.raises(graphtool.GraphError, match="dense/kernel"):
        graphtool.load_variable(prefix, "dense/kernal")


def test_the_latest_checkpoint_is_none_where_there_is_none(prefix):
    assert graphtool.latest_checkpoint(prefix.parent) == str(prefix)
    assert graphtool.latest_checkpoint(prefix.parent / "elsewhere") is None
