"""One step of optimisation."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from hmilkit.blending.outputs import member_losses
from hmilkit.dataset.examples import Examples
from hmilkit.learners.network.heads import HeadedNetwork
from hmilkit.learners.network.settings import Settings
from hmilkit.nn.prepared import Dropout, Noise

_WARM_UP = 0.05
_DAMPING = 2.0
_BETAS = (0.9, 0.99)
_FULL_OVERFIT = 0.18
"""The overfit at which regularisation reaches its full strength."""
_FADE_OUT = 0.08
"""Dropout fades over this last share of the training, so that the network meets whole documents."""
_NODE_SHRINKAGE = 0.17
_TABLE_SHRINKAGE = 0.003
"""How fast a sharp member's features are drawn to zero, as shares of the learning rates."""


class Optimiser:
    """AdamW for the nodes, and for the lookup table AdaGrad by row, on just the rows that a batch touches.

    Damping by the table's mean keeps a rare feature from taking as large a step as a common one.
    Dropout and shrinkage follow the overfit that validation shows, since they harm a task without noise.
    """

    def __init__(self, members: HeadedNetwork, settings: Settings, kind: str) -> None:
        self._members = members
        self._settings = settings
        self._kind = kind
        self._shape = members.network.architecture
        table = self._table = members.network.table
        parameters = [each for each in members.parameters() if each is not table and each.requires_grad]
        self._adamw = torch.optim.AdamW(parameters, 0, _BETAS, weight_decay=settings.weight_decay, fused=True)
        for parameter in parameters:
            parameter.grad = torch.zeros_like(parameter)
        self._adamw.step()  # changes nothing, and makes the state that workers and checkpoints exchange
        self._row_squares = table.new_zeros(len(table))
        self._all_squares = table.new_zeros(())
        self._stored_strength = table.new_tensor(settings.first_strength)
        self._strength = settings.first_strength
        nodes: Any = members.network.nodes
        self._dense = [(node.common, node.dense_features) for node in nodes if node.dense_features]

    def tensors(self) -> dict[str, Tensor]:
        """The whole state, to be read or changed in place."""
        by_parameter = enumerate(self._adamw.state.values())
        adamw = {f"{at}.{name}": tensor for at, own in by_parameter for name, tensor in own.items()}
        return adamw | {
            "rows": self._row_squares,
            "all": self._all_squares,
            "strength": self._stored_strength,
        }

    def regularise(self, overfit: float) -> None:
        """Move the strength of regularisation halfway to what `overfit` calls for."""
        wanted = float(np.clip(np.nan_to_num(overfit) / _FULL_OVERFIT, 0, 1))
        self._stored_strength.add_(wanted).div_(2)

    def begin(self) -> None:
        """Call before a run of steps. Only here is the state read back from the device."""
        self._strength = self._stored_strength.item()
        self._members.train()

    def step(
        self, examples: Examples, trains: np.ndarray, progress: float, rng: np.random.Generator
    ) -> Tensor:
        """Learn from a batch, and return its loss.

        `trains` is `[documents, members]`. `progress` runs from 0 to 1 over the training.
        """
        settings = self._settings
        dropping = self._strength * min(1, (1 - progress) / _FADE_OUT)
        dropout = Dropout(settings.feature_dropout * dropping, settings.item_dropout * dropping)
        for parameter in (*self._adamw.state, self._table):
            parameter.grad = None
        shares = trains * (examples.weights / np.float32(trains.size))[:, None]
        targets = torch.from_numpy(examples.targets).to(self._table.device, non_blocking=True)
        weights = torch.from_numpy(shares).to(self._table.device, non_blocking=True)
        noise = Noise(dropout, rng, sparse_gradient=True)
        outputs, _ = self._members(examples.batch, noise, settings.dropout * dropping)
        loss = torch.dot(member_losses(self._kind, outputs, targets).reshape(-1), weights.reshape(-1))
        loss.backward()
        rate = min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
        with torch.no_grad():
            self._update_nodes(settings.learning_rate * rate)
            if self._table.grad is not None and len(self._table):
                self._update_table(self._table.grad, settings.lookup_rate * rate)
        return loss.detach()

    def _update_nodes(self, rate: float) -> None:
        self._adamw.param_groups[0]["lr"] = rate
        self._adamw.step()
        for weight, dense_features in self._dense if self._shape.sharp_members else ():
            if weight.grad is not None:
                self._shrink(weight[:dense_features], rate * _NODE_SHRINKAGE)

    def _update_table(self, gradient: Tensor, rate: float) -> None:
        if gradient.is_sparse:
            rows = gradient._indices()[0]
            gradient = gradient._values()
        else:
            rows = torch.arange(len(gradient), device=gradient.device)
        squares = torch.linalg.vector_norm(gradient, dim=1).square_()
        self._row_squares.index_add_(0, rows, squares)
        self._all_squares += squares.sum()
        damped = self._row_squares.index_select(0, rows)
        damped.add_(self._all_squares, alpha=_DAMPING / len(self._table)).add_(1e-30)
        moved = self._table.index_select(0, rows)
        moved.addcmul_(gradient, damped.rsqrt_()[:, None], value=-rate * gradient.shape[1] ** 0.5)
        if self._shape.sharp_members:
            self._shrink(moved, rate * _TABLE_SHRINKAGE * (squares[:, None, None] > 0))
        self._table.index_copy_(0, rows, moved)

    def _shrink(self, weights: Tensor, amount: float | Tensor) -> None:
        """A group lasso step on each feature's vector in each sharp member, so that useless ones vanish."""
        shape = self._shape
        own = weights[:, shape.first_sharp_column :].unflatten(1, (shape.sharp_members, shape.width))
        norms = torch.linalg.vector_norm(own, dim=2, keepdim=True).add_(1e-12)
        pull = amount * self._strength * self._settings.sparsity * shape.width**0.5
        own.mul_((1 - pull / norms).clamp_(min=0))
