"""Shared by the tests of a device's settings."""

from pydxml import ops


def works(device):
    return ops.add(device.tensor([1, 2], "f4"), 1).numpy().tolist() == [2, 3]
