"""Generates pydxml.raw from C and C++ headers: `parse` reads them into `model`, and `emit` writes Python."""
