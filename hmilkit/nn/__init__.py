"""The network: segment ops, aggregations, nodes, and reflection from an extractor."""
