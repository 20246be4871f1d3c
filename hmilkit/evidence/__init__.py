"""Tries the readings that a schema cannot judge against the labels, before any network is built."""
