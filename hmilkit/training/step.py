"""One step of optimisation."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from hmilkit.nn.prepared import Dropout
from hmilkit.training.feed import Window
from hmilkit.training.learner import Learner
from hmilkit.training.settings import Settings

_WARM_UP = 0.05
_DAMPING = 5.0
_BETAS = (0.9, 0.99)


class Stepper:
    """AdamW for the nodes, and for the lookup table AdaGrad by row, on just the rows that a batch touches.

    Damping by the table's mean keeps a rare feature from taking as large a step as a common one.
    """

    def __init__(self, learner: Learner, settings: Settings) -> None:
        self.learner, self.settings, self.table = learner, settings, learner.network.table
        learner.dropout = settings.dropout
        learner.network.dropout = Dropout(settings.feature_dropout, settings.item_dropout)
        learner.network.sparse_gradient = True
        self.parameters: list[Tensor] = [
            each for each in learner.parameters() if each is not self.table and each.requires_grad
        ]
        self.state: dict[str, Any] = {
            "means": [torch.zeros_like(each) for each in self.parameters],
            "squares": [torch.zeros_like(each) for each in self.parameters],
            "steps": [each.new_zeros(()) for each in self.parameters],
            "row_squares": [self.table.new_zeros(len(self.table)), self.table.new_zeros(())],
        }
        """Lists of tensors: all that a checkpoint needs beside the learner's own state."""

    def backward(self, examples: Window, trains: np.ndarray) -> Tensor:
        """Set the gradients for a batch, and return its loss. `trains` is `[documents, members]`."""
        for parameter in (*self.parameters, self.table):
            parameter.grad = None
        weights = trains * (examples.weights / np.float32(trains.size))[:, None]
        targets, weights = (
            torch.from_numpy(a).to(self.table.device, non_blocking=True) for a in (examples.targets, weights)
        )
        losses = self.learner.losses(self.learner.head(self.learner.network(examples.batch)), targets)
        losses.backward(weights)
        return (losses.detach() * weights).sum()

    @torch.no_grad()
    def update(self, progress: float) -> None:
        """Apply the gradients. `progress` runs from 0 to 1 over the training, and sets the rates."""
        rate = min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
        live = [at for at, each in enumerate(self.parameters) if each.grad is not None]
        parameters = [self.parameters[at] for at in live]
        means, squares, steps = (
            [self.state[name][at] for at in live] for name in ("means", "squares", "steps")
        )
        adamw(
            parameters,
            [each.grad for each in parameters],  # type: ignore[misc]
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=_BETAS[0],
            beta2=_BETAS[1],
            lr=self.settings.learning_rate * rate,
            weight_decay=self.settings.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        if self.table.grad is not None and len(self.table):
            self._update_table(self.table.grad, self.settings.lookup_rate * rate)

    def _update_table(self, gradient: Tensor, rate: float) -> None:
        rows = (
            gradient._indices()[0]
            if gradient.is_sparse
            else torch.arange(len(gradient), device=gradient.device)
        )
        values = gradient._values() if gradient.is_sparse else gradient
        by_row, total = self.state["row_squares"]
        squares = torch.linalg.vecdot(values, values)
        by_row.index_add_(0, rows, squares)
        total += squares.sum()
        damped = by_row.index_select(0, rows).add_(total, alpha=_DAMPING / len(by_row)).add_(1e-30)
        self.table.index_add_(
            0, rows, values.mul_(damped.rsqrt_()[:, None]), alpha=-rate * values.shape[1] ** 0.5
        )
