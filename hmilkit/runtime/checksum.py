"""An ONNX file's checksum: a metadata entry that ends the file, and covers every byte before it."""

from zlib import crc32

KEY = b"hmilkit_crc32"
_DIGITS = 8
# Protocol Buffers for one more of the model's `metadata_props` (field 14), up to the digits of its value.
_ENTRY = bytes([0x72, len(KEY) + _DIGITS + 4, 0x0A, len(KEY)]) + KEY + bytes([0x12, _DIGITS])


def with_checksum(content: bytes) -> bytes:
    """A serialised model with the entry added."""
    return content + _ENTRY + b"%08x" % crc32(content)


def verify_checksum(content: bytes) -> None:
    """Raise `ValueError` if the entry is there and does not match. A file without it is not checked."""
    start = len(content) - len(_ENTRY) - _DIGITS
    if content.startswith(_ENTRY, start) and content[-_DIGITS:] != b"%08x" % crc32(
        memoryview(content)[:start]
    ):
        raise ValueError(f"its checksum does not match; if it was edited on purpose, remove {KEY.decode()}")
