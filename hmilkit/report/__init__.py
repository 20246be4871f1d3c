"""HTML pages that hold everything they need, and make no request."""

from hmilkit.report.evaluation import evaluation_html
from hmilkit.report.page import save_page
from hmilkit.report.schema import inline_schema, schema_html

__all__ = ["evaluation_html", "inline_schema", "save_page", "schema_html"]
