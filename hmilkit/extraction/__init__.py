"""From documents to plain tensors, without torch and without the leaves."""
