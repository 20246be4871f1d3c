"""Torch has one random stream for the process, so work that depends on a seed takes turns with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import torch

_TURN = RLock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Within the block, the stream depends on `seed` alone. Afterwards the CPU's is as it was."""
    with _TURN, torch.random.fork_rng([]):
        torch.manual_seed(seed)
        yield
