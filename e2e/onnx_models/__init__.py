"""ONNX models as cases. Only `module` can be imported without the extra `onnx`."""
