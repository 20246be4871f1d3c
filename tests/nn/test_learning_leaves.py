"""A leaf with parameters changes how that leaf is computed, and no other."""

from dataclasses import dataclass
from typing import ClassVar

import pytest
import torch
from torch import nn

import hmilkit as hk
from tests import generated

DOCUMENTS = [each | {"own": f"only{number} here"} for number, each in enumerate(generated.logs(60, events=3))]


class Counting(nn.Module):
    """Notes the mode of each call."""

    def __init__(self, sparse):
        super().__init__()
        self.sparse = sparse
        self.linear = nn.Linear(1, 3)
        self.calls = []

    def forward(self, x):
        self.calls.append(self.training)
        features = self.linear(x.float()[:, None] / 10)
        return hk.Sparse(torch.arange(3).expand(len(x), 3), weights=features) if self.sparse else features


@dataclass
class Scaled(hk.Leaf):
    name = "scaled"
    width: ClassVar[int] = 3
    frozen: bool = False

    def inputs(self):
        return [hk.NumberInput()]

    def encoder(self):
        return Counting(self.sparse).requires_grad_(not self.frozen)


@dataclass
class SparseScaled(Scaled):
    name = "sparse-scaled"
    sparse = True


def network_with(leaf):
    extractor = hk.suggest_extractor(hk.infer_schema(DOCUMENTS), drop=["y"], leaves={"events[*].took": leaf})
    network = hk.reflect(extractor, width=8)
    (encoder,) = (module for module in network.modules() if isinstance(module, Counting))
    encoder.calls.clear()
    return network, extractor(DOCUMENTS), encoder


@pytest.mark.parametrize("leaf", [Scaled(), SparseScaled()])
def test_a_view_has_the_outputs_and_gradients_of_a_batch_of_its_own(leaf):
    network, batch, encoder = network_with(leaf)
    results = []
    for part in (batch[[5, 2, 40]], batch.take([5, 2, 40])):
        network.zero_grad()
        (outputs := network(part)).sum().backward()
        results.append([outputs, encoder.linear.weight.grad.clone(), network.table.grad.clone()])
    torch.testing.assert_close(*results)
    assert results[0][1].any()


def test_a_frozen_leaf_runs_once_in_evaluation_mode_until_it_changes():
    network, batch, encoder = network_with(Scaled(frozen=True))
    for rows in ([0, 1], [2, 3]):
        network.train()(batch[rows])
    assert encoder.calls == [False]
    state = network.state_dict()
    network.load_state_dict({name: own * 2 for name, own in state.items()})
    torch.testing.assert_close(network(batch[:]), network(batch))
    encoder.requires_grad_(True)
    network(batch[:9]).sum().backward()
    assert encoder.linear.weight.grad.any()


@pytest.mark.parametrize("frozen", [False, True])
def test_other_leaves_keep_their_dropout_and_pruning(frozen):
    network, batch, _ = network_with(Scaled(frozen))
    network.dropout = hk.Dropout(features=0.5)
    assert not network.train()(batch[:9]).equal(network(batch[:9]))
    quick = {"epochs": 1, "width": 4, "progress": False}
    with_it = hk.fit(DOCUMENTS, "y", leaves={"events[*].took": Scaled(frozen)}, **quick)
    assert len(with_it.network.table) == len(hk.fit(DOCUMENTS, "y", **quick).network.table)
