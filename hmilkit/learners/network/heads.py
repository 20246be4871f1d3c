"""A network with a head for each of its members."""

from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn

from hmilkit.batch.batch import Batch
from hmilkit.labels.task import Task
from hmilkit.learners.contract import Members
from hmilkit.leaves.extractor import Extractor
from hmilkit.nn.encoder import Encoder
from hmilkit.nn.network import Network
from hmilkit.nn.nodes import MemberLinear
from hmilkit.nn.prepared import Noise
from hmilkit.nn.reflect import architecture_from_json, architecture_to_json


class HeadedNetwork(Members):
    """The gentle members are one team, and the sharp ones another."""

    def __init__(self, network: Network, prior: Tensor) -> None:
        """`prior` holds the outputs to start from."""
        super().__init__()
        self.network = network
        members = network.architecture.members
        sharp = network.architecture.sharp_members
        self.teams = [members - sharp, sharp] if sharp else [members]
        width = network.out_features // members
        self.hidden = MemberLinear(members, width, width, width**-0.5)
        self.hidden_bias = nn.Parameter(torch.zeros(network.out_features))
        self.output = MemberLinear(members, 2 * width, len(prior), 0.1 * width**-0.5)
        self.output_bias = nn.Parameter(prior.float().repeat(members))

    def forward(
        self, batch: Batch | Mapping[str, Tensor], noise: Noise | None = None, dropout: float = 0
    ) -> tuple[Tensor, Tensor]:
        embedding = self.network(batch, noise)
        x = _dropped(embedding, dropout)
        hidden = _dropped(self.hidden([x], self.hidden_bias).relu(), dropout)
        outputs = self.output([x, hidden], self.output_bias)
        return outputs.unflatten(1, (self.output.members, self.output.outputs)), embedding

    def to_json(self) -> dict[str, Any]:
        return architecture_to_json(self.network.architecture)

    @classmethod
    def from_json(
        cls, stored: dict[str, Any], extractor: Extractor, task: Task, tensors: Mapping[str, Tensor]
    ) -> Self:
        architecture = architecture_from_json(stored)
        encoder = Encoder(extractor, architecture.layers)
        if (row_of := tensors.get("network.groups.row_of")) is not None:
            encoder.keep(row_of.numpy() > 0)
        return cls(Network(encoder, architecture), torch.zeros(len(task.classes) or 1))


def _dropped(x: Tensor, share: float) -> Tensor:
    """Dropout, faster on a CPU than torch's own."""
    return x * torch.rand_like(x).ge_(share).div_(1 - share) if share else x
