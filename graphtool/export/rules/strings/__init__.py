"""Rules for string ops. ONNX has few, and most of them only from opset 20 on."""
