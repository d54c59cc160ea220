"""A pass that turns each run of element-wise kernels into generated shaders."""
