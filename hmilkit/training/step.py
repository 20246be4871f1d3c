"""One step of optimisation."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from hmilkit.nn.prepared import Dropout
from hmilkit.training.learner import Learner
from hmilkit.training.settings import Settings
from hmilkit.training.window import Window

_WARM_UP = 0.05
_DAMPING = 2.0
_BETAS = (0.9, 0.99)
_FULL_OVERFIT = 0.18
"""The overfit at which regularisation reaches its full strength."""
_FADE_OUT = 0.08
"""Dropout fades over this last share of the training, so that the network meets whole documents."""
_NODE_SHRINKAGE, _TABLE_SHRINKAGE = 0.17, 0.003
"""How fast a sharp member's features are drawn to zero, as shares of the learning rates."""


class Stepper:
    """AdamW for the nodes, and for the lookup table AdaGrad by row, on just the rows that a batch touches.

    Damping by the table's mean keeps a rare feature from taking as large a step as a common one.
    Dropout and shrinkage follow the overfit that validation shows, since they harm a task without noise.
    """

    def __init__(self, learner: Learner, settings: Settings) -> None:
        self.learner, self.settings, self.table = learner, settings, learner.network.table
        learner.network.sparse_gradient = True
        self.parameters: list[Tensor] = [
            each for each in learner.parameters() if each is not self.table and each.requires_grad
        ]
        self.state: dict[str, Any] = {
            "means": [torch.zeros_like(each) for each in self.parameters],
            "squares": [torch.zeros_like(each) for each in self.parameters],
            "steps": [each.new_zeros(()) for each in self.parameters],
            "row_squares": [self.table.new_zeros(len(self.table)), self.table.new_zeros(())],
            "strength": [self.table.new_tensor(settings.first_strength)],
        }
        """Lists of tensors: all that a checkpoint needs beside the learner's own state."""
        self._strength = settings.first_strength
        nodes: Any = learner.network.nodes
        self._dense = [(node.common, node.dense_features) for node in nodes if node.dense_features]

    def regularise(self, overfit: float) -> None:
        """Move the strength of regularisation halfway to what `overfit` calls for."""
        wanted = float(np.clip(np.nan_to_num(overfit) / _FULL_OVERFIT, 0, 1))
        self.state["strength"][0].add_(wanted).div_(2)

    def begin(self) -> None:
        """Call before a run of steps. Only here is the state read back from the device."""
        self._strength = self.state["strength"][0].item()
        self.learner.train()

    def step(self, examples: Window, trains: np.ndarray, progress: float) -> Tensor:
        """Learn from a batch, and return its loss.

        `trains` is `[documents, members]`. `progress` runs from 0 to 1 over the training.
        """
        learner, settings = self.learner, self.settings
        dropping = self._strength * min(1, (1 - progress) / _FADE_OUT)
        learner.dropout = settings.dropout * dropping
        learner.network.dropout = Dropout(
            settings.feature_dropout * dropping, settings.item_dropout * dropping
        )
        for parameter in (*self.parameters, self.table):
            parameter.grad = None
        shares = trains * (examples.weights / np.float32(trains.size))[:, None]
        targets, weights = (
            torch.from_numpy(array).to(self.table.device, non_blocking=True)
            for array in (examples.targets, shares)
        )
        losses = learner.losses(learner.head(learner.network(examples.batch)), targets)
        loss = torch.dot(losses.reshape(-1), weights.reshape(-1))
        loss.backward()
        rate = min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
        with torch.no_grad():
            self._update_nodes(settings.learning_rate * rate)
            if self.table.grad is not None and len(self.table):
                self._update_table(self.table.grad, settings.lookup_rate * rate)
        return loss.detach()

    def _update_nodes(self, rate: float) -> None:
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
            lr=rate,
            weight_decay=self.settings.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        if self.learner.network.architecture.sharp_members:
            for weight, dense_features in self._dense:
                if weight.grad is not None:
                    self._shrink(weight[:dense_features], rate * _NODE_SHRINKAGE)

    def _update_table(self, gradient: Tensor, rate: float) -> None:
        if gradient.is_sparse:
            rows, values = gradient._indices()[0], gradient._values()
        else:
            rows, values = torch.arange(len(gradient), device=gradient.device), gradient
        by_row, total = self.state["row_squares"]
        squares = torch.linalg.vector_norm(values, dim=1).square_()
        by_row.index_add_(0, rows, squares)
        total += squares.sum()
        damped = by_row.index_select(0, rows).add_(total, alpha=_DAMPING / len(by_row)).add_(1e-30)
        moved = self.table.index_select(0, rows)
        moved.addcmul_(values, damped.rsqrt_()[:, None], value=-rate * values.shape[1] ** 0.5)
        if self.learner.network.architecture.sharp_members:
            self._shrink(moved, rate * _TABLE_SHRINKAGE * (squares[:, None, None] > 0))
        self.table.index_copy_(0, rows, moved)

    def _shrink(self, weights: Tensor, amount: float | Tensor) -> None:
        """A group lasso step on each feature's vector in each sharp member, so that useless ones vanish."""
        shape = self.learner.network.architecture
        own = weights[:, shape.first_sharp_column :].unflatten(1, (shape.sharp_members, shape.width))
        norms = torch.linalg.vector_norm(own, dim=2, keepdim=True).add_(1e-12)
        own.mul_(
            (1 - amount * self._strength * self.settings.sparsity * shape.width**0.5 / norms).clamp_(min=0)
        )
