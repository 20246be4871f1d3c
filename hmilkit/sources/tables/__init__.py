"""Related tables, nested into a document for each row of the first."""
