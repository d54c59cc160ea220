"""The networks that both sides run."""
