"""A second learner, written against the contract alone: a line through the size of the first list."""

import numpy as np
import torch

from hmilkit.blending.outputs import Outputs
from hmilkit.learners.builtin import LEARNERS
from hmilkit.learners.contract import Learner, Members
from hmilkit.nn.encoder import on_device


class SizeLines(Members):
    def __init__(self, extractor, count):
        super().__init__()
        self.extractor = extractor
        self.teams = [count]
        self.line = torch.nn.Parameter(torch.zeros(2, count))

    def forward(self, batch):
        offsets = on_device(batch, self.extractor, self.line.device).levels[1].offsets
        logits = (offsets[1:] - offsets[:-1]).float()[:, None] * self.line[0] + self.line[1]
        return torch.stack([-logits, logits], 2), None

    def to_json(self):
        return {"count": self.teams[0]}

    @classmethod
    def from_json(cls, stored, extractor, task, tensors):
        return cls(extractor, stored["count"])


class SizeLearner(Learner):
    members_class = SizeLines

    def __init__(self, dataset, folds, options):
        super().__init__(dataset, folds, options)
        self.members = SizeLines(dataset.extractor, folds.count)

    def train(self, report, save):
        sample = self.dataset.windows.sample
        sizes = np.diff(sample.batch.levels[1].offsets)
        for fold, held in enumerate(self.folds.holds_out(sample.keys).T):
            line = np.polyfit(sizes[~held], 8 * sample.targets[~held] - 4, 1)
            self.members.line.data[:, fold] = torch.from_numpy(line)

    def settle(self):
        values = self.members(self.folds.held.batch)[0].detach()
        return Outputs(values, torch.from_numpy(self.folds.judges), self.members.teams)


def with_learner(monkeypatch, learner):
    monkeypatch.setitem(LEARNERS, "size", learner)
