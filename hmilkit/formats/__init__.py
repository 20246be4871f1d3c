"""Format adapters, and the sources that they read."""
