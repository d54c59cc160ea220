"""What joins the kernels of a trace: into generated shaders, or into DirectML's graphs."""
