"""From a trace to kernels that run: lowering, plans, and the device's caches."""
