import subprocess
import sys

from tools.build_schemas import ROOT, generated_files


def test_what_the_package_loads_is_generated_from_the_schemas():
    generated = generated_files()
    stale = [path.name for path, content in generated.items() if not path.exists() or path.read_bytes() != content]
    assert not stale, "run python -m tools.build_schemas"
    assert set((ROOT / "graphtool/opdefs/lists").iterdir()) <= generated.keys()


def test_the_default_pool_is_left_for_tensorflow():
    script = """
import graphtool, pytest
from google.protobuf import descriptor_pool
graphtool.load("samples/models/product.pbtxt")
pytest.raises(KeyError, descriptor_pool.Default().FindMessageTypeByName, "tensorflow.GraphDef")
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
