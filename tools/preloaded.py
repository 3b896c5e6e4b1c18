"""The command, with the exporter's libraries imported already, for a runner that forks it a thousand times."""

import onnx_ir.passes.common  # noqa: F401

import graphtool.export.exporting  # noqa: F401
from graphtool_cli.main import main as main
