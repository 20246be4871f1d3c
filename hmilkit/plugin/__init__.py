"""Hooks, the registry, and the base of every component."""
