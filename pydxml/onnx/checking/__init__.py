"""Comparing a model on its device with the CPU, for the first-run check and for `verify`."""
