"""Checks for a `Layer` class."""

import torch

from hmilkit.nn.contract import Layer
from hmilkit.testing.checks import require, require_close
from hmilkit.testing.torch_tools import WIDTH, awkward_rows, random_rows, require_finite_gradients, seeded


def check_shape(layer: type[Layer]) -> None:
    """Any number of rows, also none, gives as many float32 rows of one length."""
    module = seeded(lambda: layer(WIDTH))
    columns = set()
    for rows in (5, 1, 0):
        output = module(random_rows(rows))
        require(
            output.dim() == 2 and len(output) == rows and output.dtype == torch.float32,
            f"expected float32 [{rows}, columns], but got {output.dtype} {list(output.shape)}",
        )
        columns.add(output.shape[1])
    require(len(columns) == 1, "the number of columns depends on the rows")


@torch.no_grad()
def check_batch_independence(layer: type[Layer]) -> None:
    """In evaluation mode, a row gives the same alone as among others."""
    module = seeded(lambda: layer(WIDTH))
    alone = torch.cat([module(row) for row in random_rows(7).split(1)])
    require_close(module(random_rows(7)), alone, "a row's result depends on the other rows")


def check_finite_gradients(layer: type[Layer]) -> None:
    """Outputs and gradients are finite on zeros, ties and large values."""
    module = seeded(lambda: layer(WIDTH))
    for description, rows in awkward_rows(7).items():
        require_finite_gradients(module, module(rows.requires_grad_().clone()), description, rows)
