"""The common tree: paths, and documents stored by column."""
