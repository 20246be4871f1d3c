"""Format adapters: a binary stream in, plain documents out."""
