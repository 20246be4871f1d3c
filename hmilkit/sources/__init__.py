"""Sources: from a path, URL, stream, frame or list to its documents, a chunk at a time."""
