"""`device.compile`: the calls of a function, joined into one plan."""
