"""What one member of an ensemble learns never reaches another."""

import numpy as np
import pytest
import torch
from torch import nn

import hmilkit as hk
from hmilkit.nn.aggregations import AGGREGATIONS, MeanAggregation
from hmilkit.plugin.registry import default_registry
from hmilkit.runtime import Predictor
from tests.generated import logs, process_trees

DOCUMENTS = [log | tree for log, tree in zip(logs(48, 3, 2), process_trees(48, 4), strict=True)]
EXTRACTOR = hk.suggest_extractor(hk.infer_schema(DOCUMENTS), drop=["y"])
WIDTH = 4
MEMBERS = 3


class Scored(hk.Aggregation):
    name = "scored"

    def __init__(self, width):
        super().__init__(width)
        self.score = nn.Linear(width, 1)

    def forward(self, items, bags):
        return bags.sum(bags.softmax(self.score(items)) * items)


class Twice(hk.Aggregation):
    """Works by column, but gives two for each."""

    name = "twice"
    direct = True

    def forward(self, items, bags):
        return torch.cat([bags.mean(items), bags.max(items)], 1)


class Strongest(hk.Aggregation):
    name = "strongest"

    def forward(self, items, bags):
        return bags.max(items.view(items.shape[0], items.shape[1], 1).sum(1))


class Rotated(MeanAggregation):
    name = "rotated"

    def forward(self, items, bags):
        return bags.mean(items).roll(1, 1)


def narrow(width):
    return nn.Linear(width, 3)


OPTIONS = {
    "built in": {"aggregation": AGGREGATIONS},
    **{kind.name: {"aggregation": [kind, "size"]} for kind in (Scored, Twice, Strongest, Rotated)},
    "named layers": {"layers": {"events[*]": "dense", "processes[*]": "residual", "$": "dense"}},
    "narrow layers": {"layers": {"events[*]": narrow, "events[*].kind": narrow, "$": narrow}},
    "a given module": {"layers": dict.fromkeys(["events[*]", "$"], nn.Linear(WIDTH, WIDTH))},
}


@pytest.mark.parametrize("name", OPTIONS)
def test_no_weight_serves_two_members(name):
    torch.manual_seed(0)
    network = hk.reflect(EXTRACTOR, width=WIDTH, members=MEMBERS, **OPTIONS[name])
    parameters = list(network.parameters())
    users = 0
    for own in network(EXTRACTOR(DOCUMENTS)).chunk(MEMBERS, 1):
        loss = (own * torch.randn_like(own)).sum()
        gradients = torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
        users = users + (nn.utils.parameters_to_vector([each.contiguous() for each in gradients]) != 0).int()
    assert users.max() == 1


def test_a_module_at_two_paths_stays_tied_within_each_member():
    network = hk.reflect(EXTRACTOR, width=WIDTH, members=MEMBERS, **OPTIONS["a given module"])
    assert sum(isinstance(module, nn.Linear) for module in network.modules()) == MEMBERS


def test_members_with_modules_of_their_own_save_and_export(tmp_path):
    options = {"aggregations": {"events": [Scored, Twice, "size"]}, "layers": {"events[*]": "dense"}}
    with default_registry().including(Scored, Twice):
        model = hk.fit(
            DOCUMENTS, "y", drop=["processes"], width=4, members=2, epochs=1, progress=False, **options
        )
        model.save(tmp_path / "model.hmil")
        loaded = hk.load(tmp_path / "model.hmil")
    assert "bag by scored, twice, size" in str(loaded)
    assert "DenseLayer" in str(loaded)
    loaded.export_onnx(tmp_path / "model.onnx")
    for scorer in (loaded, Predictor(tmp_path / "model.onnx")):
        np.testing.assert_allclose(scorer.predict_proba(DOCUMENTS), model.predict_proba(DOCUMENTS), atol=1e-5)
