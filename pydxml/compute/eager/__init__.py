"""One call at a time: tensors on a device, and the cached plan of each kind of call."""
