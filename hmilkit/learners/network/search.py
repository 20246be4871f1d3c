"""A search over settings within a time budget, on Optuna."""

from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from time import monotonic
from typing import Any

import optuna

from hmilkit.blending.blend import clearly_lower
from hmilkit.errors import HmilkitError
from hmilkit.learners.contract import Options
from hmilkit.learners.network.settings import Settings
from hmilkit.learners.network.trainer import Trainer
from hmilkit.progress import Report

_POOLINGS = ("norm size", "mean norm size", "mean max size", "mean max norm size", "mean lse size")
_FACTORS = {"learning_rate": 4, "lookup_rate": 4, "weight_decay": 10, "sparsity": 4, "epochs": 3, "width": 2}
"""How far each setting may move from its default, as a factor either way."""
_SHARES = {"feature_dropout": 0.8, "item_dropout": 0.5, "dropout": 0.6}


class _OutOfTimeError(Exception):
    pass


def search(
    first: Trainer, new_trainer: Callable[[Settings], Trainer], options: Options, report: Report
) -> Iterator[Trainer]:
    """Each run that has the lowest validation loss so far and clearly beats `first`, which always finishes.

    Settings that the user gave are left alone. All runs validate on the same documents.
    """
    if not len(first.folds.held):
        raise HmilkitError("there are too few documents to validate on, so settings cannot be compared")
    start = monotonic()
    finished: list[float] = []

    def spent() -> float:
        return (monotonic() - start) / (options.time_budget or 1)

    def on_step(done: float, status: str) -> None:
        if finished and spent() > 1:
            raise _OutOfTimeError
        report(min(spent(), 0.999), f"trial {len(finished) + 1}, {status}")

    def losses_of(trainer: Trainer) -> Any:
        trainer.run(on_step)
        trainer.settle()
        losses = trainer.blend().losses
        finished.append(float(losses.mean()))
        return losses

    to_beat = losses_of(first)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=first.seed, n_startup_trials=5))
        while spent() < 1:
            trial = study.ask()
            trainer = new_trainer(_proposed(trial, first.settings, options.settings))
            try:
                losses = losses_of(trainer)
            except HmilkitError:  # the loss diverged
                study.tell(trial, 2 * max(finished))
                continue
            study.tell(trial, finished[-1])
            if finished[-1] == min(finished) and clearly_lower(losses, to_beat):
                yield trainer
    except _OutOfTimeError:
        pass
    finally:
        optuna.logging.set_verbosity(verbosity)
    report(1, f"{len(finished)} trials")


def _proposed(trial: Any, defaults: Settings, fixed: Container[str]) -> Settings:
    changes: dict[str, Any] = {}
    for name, factor in _FACTORS.items():
        if name not in fixed:
            default = getattr(defaults, name)
            value = default * trial.suggest_float(name, 1 / factor, factor, log=True)
            changes[name] = max(1, round(value)) if isinstance(default, int) else value
    for name, highest in _SHARES.items():
        if name not in fixed:
            changes[name] = trial.suggest_float(name, 0, highest)
    if "aggregation" not in fixed:
        changes["aggregation"] = tuple(trial.suggest_categorical("aggregation", _POOLINGS).split())
    return replace(defaults, **changes)
