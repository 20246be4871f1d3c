"""The epochs of a run, on the workers of Ray Train."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf
from time import monotonic

import torch

from hmilkit.distributed.ray_train import Post, run_on_workers
from hmilkit.learners.contract import Options, Pacer, State
from hmilkit.learners.network.team import StoppedError, Team
from hmilkit.learners.network.trainer import Trainer
from hmilkit.progress import Report

_SECONDS_BETWEEN_REPORTS = 0.5


def run_on_ray(
    trainer: Trainer,
    workers: tuple[int, bool],
    options: Options,
    report: Report,
    save: Callable[[], None] | None,
) -> None:
    """As `trainer.run`. The trainer gets the workers' state before each `save`, and at the end."""

    def receive(message: tuple[float, str] | tuple[State, bool]) -> None:
        match message:
            case State() as state, is_at_rest:
                trainer.restore(state)
                if save and is_at_rest:
                    save()
            case float(done), str(status):
                report(done, status)

    work = partial(_train, trainer, options.checkpoint_seconds if save else inf)
    if run_on_workers(work, receive, workers, options.storage.folder):
        raise KeyboardInterrupt


def _train(sent: Trainer, seconds: float, device: torch.device, post: Post) -> None:
    state = sent.state()
    team = Team(sent.members.to(device))
    trainer = Trainer(sent.members, sent.dataset, sent.folds, sent.settings, sent.seed, team)
    trainer.restore(state)
    is_first = team.rank == 0
    due = 0.0

    def report(done: float, status: str) -> None:
        nonlocal due
        if is_first and monotonic() >= due:
            due = monotonic() + _SECONDS_BETWEEN_REPORTS
            team.stopping = post((float(done), status))

    with suppress(StoppedError):
        trainer.run(report, Pacer(lambda: post((trainer.state(), True)), seconds if is_first else inf))
    if is_first:
        post((trainer.state(), False))
