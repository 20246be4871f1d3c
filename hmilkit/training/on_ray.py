"""The epochs of a run, on the workers of Ray Train."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import torch

from hmilkit.distributed.ray_train import Post, run_on_workers
from hmilkit.training.checkpoint import Pacer, State, restore, state_of
from hmilkit.training.loop import Run
from hmilkit.training.problem import Problem
from hmilkit.training.settings import Settings
from hmilkit.training.team import StoppedError, Team

_SECONDS_BETWEEN_REPORTS = 0.5


def run_epochs_on_ray(
    problem: Problem,
    run: Run,
    team: tuple[int, bool],
    scratch: Path,
    save: Callable[[State], object] | None,
    seconds: float,
) -> None:
    """As `run.run_epochs()`. `save` gets a state every so many `seconds`."""

    def receive(message: tuple[str, Any]) -> None:
        kind, content = message
        if kind == "progress":
            run.report(*content)
        elif kind == "checkpoint" and save:
            save(content)
        else:
            restore(run, content)
            run.has_stepped = True

    work = partial(_train, problem, run.settings, state_of(run), seconds if save else float("inf"))
    if run_on_workers(work, receive, team, scratch):
        raise KeyboardInterrupt


def _train(
    problem: Problem, settings: Settings, state: State, seconds: float, device: torch.device, post: Post
) -> None:
    due = 0.0

    def report(done: float, status: str) -> None:
        nonlocal due
        if team.rank == 0 and monotonic() >= due:
            due, team.stopping = monotonic() + _SECONDS_BETWEEN_REPORTS, post(("progress", (done, status)))

    run = replace(problem, device=device).start(settings, report)
    restore(run, state)
    team = run.team = Team(run.learner)
    if team.rank == 0:
        run.at_rest = Pacer(lambda own: post(("checkpoint", own)), seconds)
    with suppress(StoppedError):
        run.run_epochs()
    if team.rank == 0:
        post(("result", state_of(run)))
