"""Which row of a label table each document joins to."""

from hmilkit.chunks.chunk import Chunk
from hmilkit.labels.source import Labelling, LabelSource


def test_documents_that_join_one_row_share_its_number(tmp_path):
    (tmp_path / "labels.csv").write_text("id,label\n7.0,a\n8,a\n8,a\n")
    documents = [{"id": 8}, {"id": 7}, {"id": " 8"}, {"id": 9}, {}, {"id": "7.0"}]
    chunk = Chunk.of_records(documents, ["d.jsonl"] * len(documents), True)
    joined = LabelSource(Labelling(on="id"), tmp_path / "labels.csv")
    assert joined.rows_of(chunk) == [1, 0, 1, None, None, 0]
    assert joined.take(chunk) == ["a", "a", "a", None, None, "a"]
    assert LabelSource(Labelling("id")).rows_of(chunk) == [None] * 6
