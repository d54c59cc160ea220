"""What users see: Tensor, Device, and the functions of `pydxml.ops`."""
