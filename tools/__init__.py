"""Tools for working on pydxml. They are not part of the wheel."""
