"""DirectML's operators: descriptions, shape rules, tracing and compiling. `pydxml.ops` is their public face."""

__all__: list[str] = []
