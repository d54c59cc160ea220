"""What stands in for an operator where DirectML lacks it, gets it wrong or is slow at it. `_table.py` has them all.

A replacement may emit anything: that is rewritten in turn.
"""
