import numpy as np
import pytest
import torch
from torch import nn

import hmilkit as hk
from hmilkit.batch import sizes
from hmilkit.errors import ExportError
from hmilkit.runtime import Predictor, pieces
from hmilkit.runtime.predictor import default_options

DOCUMENTS = [{"rings": [{"width": (n * k) % 7 - 2.5} for k in range(n % 4)]} for n in range(30)]


@pytest.fixture(scope="module")
def extractor():
    return hk.suggest_extractor(hk.infer_schema(DOCUMENTS), leaves={"rings[*].width": "numeric"})


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def in_torch(module, extractor, documents):
    with torch.no_grad():
        return module.eval()(extractor(documents)).numpy()


def test_own_head_with_classes_and_an_aggregation_that_cannot_be_divided(extractor, tmp_path, monkeypatch):
    network = hk.reflect(extractor, width=8, aggregation=["lse", "sum"])
    module = nn.Sequential(network, nn.Dropout(0.5), nn.Linear(8, 3))
    hk.export_onnx(module, extractor, tmp_path / "own.onnx", classes=np.array([3, 5, 8]))
    assert module[1].training
    predictor = Predictor(tmp_path / "own.onnx")
    documents = [*DOCUMENTS, {"rings": [{"width": n / 9} for n in range(50)]}]
    expected = torch.tensor(in_torch(module, extractor, documents)).softmax(1).numpy()
    assert predictor.predict(documents) == [[3, 5, 8][at] for at in expected.argmax(1)]
    monkeypatch.setattr(sizes, "MOST", 10 * sizes.ROW)
    monkeypatch.setattr(pieces, "_PIECE", 10 * sizes.ROW // 2)
    np.testing.assert_allclose(predictor.predict_proba(documents), expected, atol=1e-5)


def test_large_bags_give_their_mean_on_every_run_of_16_threads(extractor, tmp_path):
    network = hk.reflect(extractor, width=32, aggregation=["mean", "max"])
    hk.export_onnx(network, extractor, tmp_path / "raw.onnx")
    options = default_options()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    predictor = Predictor(tmp_path / "raw.onnx", threads=16, options=options)
    cycles = [[{"width": width} for width in cycle] for cycle in ([1, -2, 3, 0.5], [-7, -3], [4, 4, 4, 9])]
    batch = extractor([{"rings": cycle * (20_000 // len(cycle))} for cycle in cycles])
    first = predictor.run(batch)
    np.testing.assert_allclose(first, in_torch(network, extractor, [{"rings": c} for c in cycles]), atol=1e-4)
    assert all(np.array_equal(predictor.run(batch), first) for _ in range(300))
    assert predictor.task == "raw"


def test_a_racing_layer_is_refused_by_its_path(extractor, tmp_path):
    racing = Apply(lambda x: x.index_add(1, torch.zeros(4).long(), x))
    network = hk.reflect(extractor, width=4, layers={"rings[*]": racing})
    target = tmp_path / "kept.onnx"
    target.write_text("earlier")
    with pytest.raises(ExportError, match=r"cannot export rings\[\*\]: .*races"):
        hk.export_onnx(network, extractor, target)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("kept.onnx", "earlier")]


def test_a_branch_on_a_shape_is_caught_even_if_its_effect_is_small(extractor, tmp_path):
    branching = Apply(lambda x: x.sigmoid() + (3e-4 if x.shape[0] == 1 else 0))
    with pytest.raises(ExportError, match=r"one document, 'output' differs from torch by 0\.0003"):
        hk.export_onnx(
            nn.Sequential(hk.reflect(extractor, width=4), branching), extractor, tmp_path / "a.onnx"
        )
    assert not list(tmp_path.iterdir())


def test_classes_must_fit_the_outputs(extractor, tmp_path):
    with pytest.raises(ExportError, match="4 outputs for 2 classes"):
        hk.export_onnx(hk.reflect(extractor, width=4), extractor, tmp_path / "a.onnx", classes=["a", "b"])


def test_a_network_of_another_extractor_is_refused(extractor, tmp_path):
    other = hk.suggest_extractor(hk.infer_schema([{"bark": n % 3} for n in range(9)]))
    with pytest.raises(ExportError, match="another extractor"):
        hk.export_onnx(hk.reflect(other), extractor, tmp_path / "a.onnx")
