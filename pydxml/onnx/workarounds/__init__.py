"""The known faults of the providers, and the rewrites that avoid them. `_table` lists them."""
