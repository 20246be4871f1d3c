"""Leaves, which encode values, and the extractor that chooses one for each path."""
