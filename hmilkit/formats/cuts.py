"""The end of binary input that stops inside a record."""

from hmilkit.formats.contract import REST_UNREAD, BadRecord


def cut_short(where: str, what: str, left_bytes: int, whole_bytes: int, whole_count: int) -> BadRecord:
    """A damaged length looks like a cut. If what is left could hold two records, others may hide in it."""
    if left_bytes * whole_count < 2 * whole_bytes or not left_bytes:
        return BadRecord(where, f"{what} is cut short")
    return BadRecord(where, f"{what} is cut short, or a length in it is damaged{REST_UNREAD}")
