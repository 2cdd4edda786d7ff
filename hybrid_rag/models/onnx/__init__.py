"""The fast CPU runtime: ONNX graphs built from a model's own weights, with no torch."""
