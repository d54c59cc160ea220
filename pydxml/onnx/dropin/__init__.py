"""onnxruntime's own Python API, as a face on `Session`. The names are onnxruntime's."""
