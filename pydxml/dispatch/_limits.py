"""How large a model may be. docs/dispatch-format.md states the same figures."""

MAX_MODEL_BYTES = 128 * 2**20
MAX_NESTING = 64
MAX_RESOURCE_BYTES = 4 * 2**30
MAX_TOTAL_BYTES = 16 * 2**30
MAX_GRAPH_BYTES = 2**31 - 1  # the FlatBuffers format's own limit
MAX_PIXELS = 8192 * 8192
