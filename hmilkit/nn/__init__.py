"""The network: segment ops, aggregations and nodes, in torch."""
