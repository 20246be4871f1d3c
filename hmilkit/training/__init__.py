"""Training: from labelled documents to a saved model."""
