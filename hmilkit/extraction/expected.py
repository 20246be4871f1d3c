"""What a reader may ask about the model that it reads for."""

from hmilkit.batch.layout import Layout, Node
from hmilkit.formats.contract import Expected
from hmilkit.inputs.coercions import parse_number, to_text
from hmilkit.inputs.standard import CategoryInput, TextInput


def expected_by(layout: Layout) -> Expected:
    """The paths that a layout knows, and the keys at which it tells spellings apart."""
    paths = {node.path for node in layout.nodes}
    paths.update((*node.path, key) for node in layout.nodes for key in node.unused)
    text_keys = {node.path[-1] for node in layout.nodes if node.path and _reads_spelling(node)}
    return Expected(frozenset(paths), frozenset(key for key in text_keys if isinstance(key, str)))


def _reads_spelling(node: Node) -> bool:
    for source in (source for slot in node.slots for source in slot.encoding.inputs):
        if isinstance(source, TextInput) or any(
            getattr(source, name, None) for name in ("pattern", "decimal")
        ):
            return True
        if isinstance(source, CategoryInput) and any(map(_is_word, source.vocabulary)):
            return True
    return False


def _is_word(category: str) -> bool:
    """Whether no number or boolean is written so, as none is `NA` or `1.10`."""
    return category not in ("true", "false") and to_text(parse_number(category)) != category
