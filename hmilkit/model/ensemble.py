"""From the members of all learners to probabilities or values."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from hmilkit.batch.batch import Batch
from hmilkit.blending.blend import Blend
from hmilkit.blending.outputs import member_shares
from hmilkit.dataset.targets import Scaling
from hmilkit.labels.task import CLASSIFICATION, REGRESSION
from hmilkit.learners.contract import Members
from hmilkit.nn.features import side_by_side


class Ensemble(nn.Module):
    """Maps a batch to its probabilities or values, and its embedding. With no `blend`, teams are even."""

    calibration: Tensor
    shares: Tensor

    def __init__(
        self, members: Mapping[str, Members], kind: str, scaling: Scaling, blend: Blend | None = None
    ) -> None:
        super().__init__()
        self.members = nn.ModuleDict(members)
        self.kind = kind
        self.scaling = scaling
        teams = [size for own in members.values() for size in own.teams]
        self.register_buffer("calibration", torch.tensor(blend.calibration if blend else 1.0))
        self.register_buffer("shares", blend.shares if blend else member_shares(teams))

    def forward(self, batch: Batch | Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        outputs, embeddings = zip(*(own(batch) for own in self.members.values()), strict=True)
        return self._readout((side_by_side(outputs) * self.shares).sum(1)), embeddings[0]

    def _readout(self, raw: Tensor) -> Tensor:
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
