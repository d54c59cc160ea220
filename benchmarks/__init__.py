"""pydxml beside its peers, in the same run: `python3 -m tools.testbed -m benchmarks`."""
