"""ONNX Runtime and its providers: native sessions, their values, and where their nodes run. It reads no model."""
