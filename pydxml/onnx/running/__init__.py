"""A prepared model on a device, and its runs."""
