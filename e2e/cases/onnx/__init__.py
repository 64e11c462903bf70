"""Models that PyTorch did not make, for the backends that read ONNX."""
