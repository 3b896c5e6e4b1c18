"""Export to ONNX.

`preparing` freezes and simplifies the model. `translation` walks it, and calls one of `fusions/` or of `rules/` for
each node. Those add ONNX nodes through `building/`, which holds them to the opset and to ONNX Runtime's dtypes, folds
constants and keeps images channels-first. A node that cannot be exact leaves a marker, and `refusals` lists those that
an output needs.
"""

from graphtool.system.exports import public_names

__getattr__, __dir__, __all__ = public_names(__name__, __file__)
