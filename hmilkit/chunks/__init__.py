"""Chunks: the runs of records in which every source is read."""
