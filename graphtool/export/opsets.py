"""The ONNX opsets that can be written."""

OPSETS = range(14, 24)
DEFAULT_OPSET = 20  # The first with Gelu. ONNX Runtime, OpenVINO and TensorRT 10 all take it.
ML_OPSET = 4
