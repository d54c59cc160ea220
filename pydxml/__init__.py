"""DirectML from Python, in pure ctypes."""
