"""From a file to a plan. Only `_source` and `_cache` do without the onnx package, which is slow to import."""
