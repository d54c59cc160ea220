"""Devices, their queues and memory, and tensors. The public names are exported by `pydxml`."""

__all__: list[str] = []
