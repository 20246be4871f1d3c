"""A network with a head for each member, and the transform from their outputs to predictions."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from hmilkit.extraction.batch import Batch
from hmilkit.labels.task import CLASSIFICATION, REGRESSION, Task
from hmilkit.nn.network import Network
from hmilkit.nn.nodes import MemberLinear
from hmilkit.training.targets import Scaling

_HUBER_DELTA = 2.5


class Learner(nn.Module):
    """Maps a batch to its probabilities or values, and its embedding."""

    calibration: Tensor
    """Multiplies the logits, or the values of a heavy-tailed target."""
    shares: Tensor
    """`[members, 1]`: each member's weight in the mean of their outputs."""

    def __init__(self, network: Network, task: Task, scaling: Scaling) -> None:
        super().__init__()
        self.network, self.kind, self.scaling = network, task.kind, scaling
        self.members, self.dropout = network.architecture.members, 0.0
        width, outputs = network.out_features // self.members, len(task.classes) or 1
        self.hidden = MemberLinear(self.members, width, width, width**-0.5)
        self.hidden_bias = nn.Parameter(torch.zeros(network.out_features))
        self.output = MemberLinear(self.members, 2 * width, outputs, 0.1 * width**-0.5)
        self.output_bias = nn.Parameter(torch.zeros(self.members * outputs))
        self.register_buffer("calibration", torch.ones(()))
        self.register_buffer("shares", self.shares_for(0.5))

    def forward(self, batch: Batch | Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        embedding = self.network(batch)
        return self.readout((self.head(embedding) * self.shares).sum(1)), embedding

    def shares_for(self, sharp_share: float) -> Tensor:
        """The `shares` that give the sharp members together `sharp_share`."""
        sharp = self.network.architecture.sharp_members
        gentle = self.members - sharp
        each = [(1 - sharp_share) / gentle] * gentle + [sharp_share / max(sharp, 1)] * sharp
        return torch.tensor(each)[:, None] / sum(each)

    def head(self, embedding: Tensor) -> Tensor:
        """`[documents, members, outputs]`: logits, or scaled values."""
        x = self._dropped(embedding)
        hidden = self._dropped(self.hidden([x], self.hidden_bias).relu())
        return self.output([x, hidden], self.output_bias).unflatten(1, (self.members, self.output.outputs))

    def readout(self, raw: Tensor) -> Tensor:
        """From `[documents, outputs]` to probabilities, or float64 values in the target's units."""
        if self.kind != REGRESSION:
            logits = raw * self.calibration
            return logits.softmax(1) if self.kind == CLASSIFICATION else logits.sigmoid()
        scaling = self.scaling
        if scaling.unit is None:
            raw = raw.double()
            return raw * raw.new_tensor([scaling.scale]) + raw.new_tensor([scaling.centre])
        growth = (raw * scaling.scale + scaling.centre).clamp(scaling.low, scaling.high).double().exp()
        return (growth - 1 / growth) * self.calibration.double() * growth.new_tensor([scaling.unit / 2])

    def losses(self, raw: Tensor, targets: Tensor) -> Tensor:
        """`[documents, members]`: each member's loss on each document."""
        if self.kind == CLASSIFICATION:
            return -raw.log_softmax(2).gather(2, targets[:, None, None].expand(-1, raw.shape[1], 1))[:, :, 0]
        targets = targets[:, None].expand_as(raw)
        if self.kind == REGRESSION:
            return 2 * functional.huber_loss(raw, targets, reduction="none", delta=_HUBER_DELTA)[:, :, 0]
        return functional.binary_cross_entropy_with_logits(raw, targets, reduction="none").mean(2)

    def _dropped(self, x: Tensor) -> Tensor:
        """Dropout, faster on a CPU than torch's own."""
        if not (self.training and self.dropout):
            return x
        return x * torch.rand_like(x).ge_(self.dropout).div_(1 - self.dropout)
