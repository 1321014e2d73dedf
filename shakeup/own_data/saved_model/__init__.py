"""A model file: an ensemble, with what `predict` needs around it. docs/formats.md describes it."""
