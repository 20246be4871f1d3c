"""Makes and probes torch modules for the checks."""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor, nn

from hmilkit.testing.checks import require

WIDTH = 6
M = TypeVar("M", bound=nn.Module)


def seeded(make: Callable[[], M]) -> M:
    """A module in evaluation mode, with its weights moved off their first values, which can hide faults."""
    with torch.random.fork_rng([]), torch.no_grad():
        torch.manual_seed(0)
        module = make()
        for parameter in module.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.2)
    return module.eval()


def random_rows(count: int) -> Tensor:
    """`[count, WIDTH]`, the same at each call."""
    return torch.randn(count, WIDTH, generator=torch.Generator().manual_seed(count))


def awkward_rows(count: int) -> dict[str, Tensor]:
    """What a ReLU or a layer can give, by description."""
    rows = random_rows(count)
    return {
        "random values": rows,
        "zeros": rows * 0,
        "equal values": rows * 0 + 1,
        "large values": rows * 300,
    }


def require_finite_gradients(module: nn.Module, output: Tensor, on: str, *inputs: Tensor) -> None:
    """Fail unless `output` is finite, and so are its gradients for `inputs` and the module's parameters."""
    require(output.isfinite().all(), f"the output is not finite on {on}")
    named = [
        *(("its input", x) for x in inputs),
        *((n, p) for n, p in module.named_parameters() if p.requires_grad),
    ]
    if output.requires_grad:
        gradients = torch.autograd.grad(output.sum(), [tensor for _, tensor in named], allow_unused=True)
        for (name, _), gradient in zip(named, gradients, strict=True):
            require(
                gradient is None or gradient.isfinite().all(), f"the gradient of {name} is not finite on {on}"
            )
