"""Nothing that mixes the documents of a batch gets into a network."""

from dataclasses import dataclass

import pytest
import torch
from torch import nn

import hmilkit as hk

DOCUMENTS = [{"size": n % 7, "word": f"w{n % 3}", "parts": [n % 3, 0.5][: n % 3]} for n in range(40)]
WIDTH = 8


def extractor_with(**leaves):
    return hk.suggest_extractor(hk.infer_schema(DOCUMENTS), leaves={"parts[*]": "numeric"} | leaves)


EXTRACTOR = extractor_with()


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class ClosedGate(nn.Module):
    """Mixes rows only once training has moved its gain."""

    def __init__(self, start):
        super().__init__()
        self.gain = nn.Parameter(torch.tensor(start))

    def forward(self, x):
        return x + self.gain * x.mean(0)


class InBfloat16(nn.Linear):
    def forward(self, x):
        with torch.autocast("cpu", torch.bfloat16):
            return super().forward(x).float()


MIXING = {
    "transformer": lambda width: nn.TransformerEncoderLayer(width, 2, 16),
    "batch statistics": lambda width: nn.BatchNorm1d(width, track_running_stats=False),
    "softmax over rows": lambda width: nn.Softmax(0),
    "earlier rows": lambda width: Function(lambda x: x.cumsum(0)),
    "largest value": lambda width: Function(lambda x: x / (1 + x.max())),
    "faintly": lambda width: Function(lambda x: x + 0.01 * x.mean(0)),
    "position": lambda width: Function(lambda x: x + torch.arange(len(x))[:, None]),
    "count": lambda width: Function(lambda x: x / len(x)),
    "behind a zero": lambda width: ClosedGate(0.0),
    "behind a tiny gain": lambda width: ClosedGate(1e-6),
}
SOUND = {
    "batch norm": nn.BatchNorm1d,
    "dropout": lambda width: nn.Sequential(nn.Linear(width, 3), nn.Dropout(0.5)),
    "in place": lambda width: nn.Sequential(nn.ReLU(inplace=True), nn.LayerNorm(width)),
    "always random": lambda width: Function(lambda x: x + torch.randn_like(x)),
    "lazy": lambda width: nn.LazyLinear(3),
    "bfloat16": lambda width: InBfloat16(width, 3),
}
BUILDS = {
    "reflect": lambda make: hk.reflect(EXTRACTOR, width=WIDTH, layers={"parts[*]": make}),
    "members": lambda make: hk.reflect(EXTRACTOR, width=WIDTH, members=2, layers={"$": make}),
    "by hand": lambda make: hk.ObjectNode([hk.LeafNode(EXTRACTOR, "size")], WIDTH, make(WIDTH)),
}


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("layer", MIXING)
def test_a_layer_that_mixes_rows_is_refused(layer, build):
    with pytest.raises(hk.PluginError, match="mixes rows"):
        BUILDS[build](MIXING[layer])


def test_fit_names_the_layer_and_its_path():
    labels = [document["size"] > 3 for document in DOCUMENTS]
    with pytest.raises(hk.PluginError, match=r"TransformerEncoderLayer at parts\[\*\] mixes rows"):
        hk.fit(DOCUMENTS, labels=labels, layers={"parts[*]": MIXING["transformer"]}, epochs=1, progress=False)


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("layer", SOUND)
def test_a_layer_that_keeps_rows_apart_is_taken(layer, build):
    assert len(BUILDS[build](SOUND[layer])(EXTRACTOR(DOCUMENTS))) == len(DOCUMENTS)


def test_the_probe_leaves_weights_modes_and_the_random_stream_alone():
    layer = nn.Sequential(nn.BatchNorm1d(WIDTH), nn.Dropout().eval(), SOUND["always random"](WIDTH))
    weights = {name: tensor.clone() for name, tensor in layer.state_dict().items()}
    field = hk.LeafNode(EXTRACTOR, "size")
    draws = []
    for own in (None, layer):
        torch.manual_seed(0)
        hk.ObjectNode([field], WIDTH, own)
        draws.append(torch.rand(3))
    assert torch.equal(*draws)
    assert [each.training for each in layer] == [True, False, True]
    torch.testing.assert_close(layer.state_dict(), weights, rtol=0, atol=0)


@pytest.mark.parametrize(
    "pool",
    [
        lambda items, bags: bags.sum(items.softmax(0)),
        lambda items, bags: bags.mean(items) - items.mean(0),
        lambda items, bags: bags.sizes / bags.sizes.max(),
    ],
)
def test_an_aggregation_that_mixes_bags_is_refused(pool):
    kind = type("Leaky", (hk.Aggregation,), {"name": "leaky", "forward": staticmethod(pool)})
    for members in (1, 2):
        with pytest.raises(hk.PluginError, match=r"'leaky'.*other bags"):
            hk.reflect(EXTRACTOR, width=WIDTH, aggregation=["mean", kind], members=members)
    with pytest.raises(hk.PluginError, match=r"'leaky'.*other bags"):
        hk.BagNode(hk.LeafNode(EXTRACTOR, "parts[*]"), kind)


@pytest.mark.parametrize(
    ("source", "is_sparse", "encode"),
    [
        (hk.NumberInput(), False, lambda x: (x - x.mean())[:, None].expand(-1, 9)),
        (hk.NumberInput(), True, lambda x: hk.Sparse(x.argsort().argsort())),
        (hk.TextInput(), False, lambda text: text.offsets[1:, None].expand(-1, 9)),
        (hk.CategoryInput(["1", "2", "3"]), True, lambda ids: [hk.Sparse(ids, scale=ids / ids.sum())]),
    ],
)
def test_a_leaf_that_mixes_values_is_refused(source, is_sparse, encode):
    @dataclass
    class Leaky(hk.Leaf):
        name = "leaky"
        width = 9
        sparse = is_sparse

        def inputs(self):
            return [source]

        def encoder(self):
            return encode

    extractor = extractor_with(size=Leaky)
    with pytest.raises(hk.PluginError, match=r"'leaky'.*other values"):
        hk.reflect(extractor)
    with pytest.raises(hk.PluginError, match=r"'leaky'.*other values"):
        hk.LeafNode(extractor, "size")
