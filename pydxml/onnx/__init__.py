"""ONNX models on a Device, through ONNX Runtime's C API and OrtDmlApi. The public names are exported by `pydxml`."""

__all__: list[str] = []
