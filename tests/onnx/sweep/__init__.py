"""A seeded differential test of every kernel of the DirectML provider. docs/development.md describes it."""
