"""The rows of a table as documents."""

import pyarrow as pa

from hmilkit.formats.collector import uncollected
from hmilkit.tree.arrow_values import array_values
from hmilkit.tree.documents import Document


def table_documents(table: pa.RecordBatch) -> list[Document]:
    """One object per row."""
    return uncollected(array_values, table.to_struct_array())
