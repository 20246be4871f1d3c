"""Gated attention, after Ilse, Tomczak and Welling, "Attention-based Deep Multiple Instance Learning"."""

from torch import Tensor, nn

import hmilkit as hk

HIDDEN = 32


class GatedAttention(hk.Aggregation):
    """`sum(a * x)`, where `a` is the softmax within the bag of `w · (tanh(V x) * sigmoid(U x))`."""

    name = "attention"

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.content = nn.Linear(width, HIDDEN)
        self.gate = nn.Linear(width, HIDDEN)
        self.score = nn.Linear(HIDDEN, 1, bias=False)

    def forward(self, items: Tensor, bags: hk.Bags) -> Tensor:
        scores = self.score(self.content(items).tanh() * self.gate(items).sigmoid())
        return bags.sum(bags.softmax(scores) * items)
