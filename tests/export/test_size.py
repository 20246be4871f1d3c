"""An export that one ONNX file cannot hold."""

import pytest
import torch

import hmilkit as hk
from hmilkit.export import onnx_file

EXTRACTOR = hk.suggest_extractor(hk.infer_schema([{"size": number} for number in range(30)]))


class Huge(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.empty(2**29 + 2**24))  # never touched, so it takes no memory

    def forward(self, batch):
        pytest.fail("the export has started")


def test_weights_past_the_limit_are_refused_before_tracing(tmp_path):
    with pytest.raises(hk.ExportError, match=r"at most 2 GB, and this model needs 2\.06 GB"):
        hk.export_onnx(Huge(), EXTRACTOR, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_constants_that_only_tracing_finds_count_too(tmp_path, monkeypatch):
    constant = torch.rand(4, 50_000)

    class Widening(torch.nn.Module):
        def forward(self, x):
            return x @ constant

    monkeypatch.setattr(onnx_file, "MAX_BYTES", constant.nbytes)
    module = torch.nn.Sequential(hk.reflect(EXTRACTOR, width=4), Widening())
    with pytest.raises(hk.ExportError, match="at most 2 GB"):
        hk.export_onnx(module, EXTRACTOR, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
