"""Schemas: statistics for each path, gathered in one pass and mergeable."""
