import pytest

import graphtool


@pytest.fixture
def saved_paths(tmp_path):
    """Write a checkpoint of the value, and return the paths of its variables."""

    def write(value):
        prefix = graphtool.Checkpoint(a=value).write(tmp_path / "paths")
        keys = [key for key in graphtool.load_checkpoint(prefix) if key.endswith("/.ATTRIBUTES/VARIABLE_VALUE")]
        return [key.removesuffix("/.ATTRIBUTES/VARIABLE_VALUE").removeprefix("a/") for key in keys]

    return write
