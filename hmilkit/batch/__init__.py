"""The typed batch: what an extractor makes of documents, and the only stored form of training data."""
