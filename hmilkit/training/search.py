"""A search over settings within a time budget, on Optuna."""

from dataclasses import replace
from time import monotonic
from typing import Any

from hmilkit.errors import HmilkitError, require_extra
from hmilkit.training.loop import Report, Run
from hmilkit.training.problem import Problem
from hmilkit.training.settings import Settings

_POOLINGS = ("norm size", "mean norm size", "mean max size", "mean max norm size", "mean lse size")
_FACTORS = {"learning_rate": 4, "lookup_rate": 4, "weight_decay": 10, "sparsity": 4, "epochs": 3, "width": 2}
"""How far each setting may move from its default, as a factor either way."""
_SHARES = {"feature_dropout": 0.8, "item_dropout": 0.5, "dropout": 0.6}


class _OutOfTimeError(Exception):
    pass


def search(problem: Problem, defaults: Settings, fixed: set[str], seconds: float, report: Report) -> Run:
    """The run with the lowest validation loss, if it clearly beats that of `defaults`, which always finishes.

    Settings named in `fixed` are left alone. All runs validate on the same documents.
    """
    require_extra("tune", "optuna")
    import optuna

    if not seconds > 0:
        raise HmilkitError(f"the time budget must be a positive number of seconds, not {seconds}")
    start, finished = monotonic(), list[float]()

    def on_step(done: float, status: str) -> None:
        spent = (monotonic() - start) / seconds
        if finished and spent > 1:
            raise _OutOfTimeError
        report(min(spent, 0.999), f"trial {len(finished) + 1}, {status}")

    first = best = problem.start(defaults, on_step)
    if not len(first.validation):
        raise HmilkitError("there are too few documents to validate on, so settings cannot be compared")
    try:
        first.train()
    except KeyboardInterrupt:
        first.stop()
        return first
    finished.append(_loss(first))
    interrupted = False
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=problem.seed, n_startup_trials=5))
        while monotonic() - start < seconds:
            trial = study.ask()
            run = problem.start(_proposed(trial, defaults, fixed), on_step)
            try:
                run.train()
            except _OutOfTimeError:
                break
            except HmilkitError:  # the loss diverged
                study.tell(trial, 2 * max(finished))
                continue
            finished.append(_loss(run))
            study.tell(trial, finished[-1])
            best = min(best, run, key=_loss)
    except KeyboardInterrupt:
        interrupted = True
    finally:
        optuna.logging.set_verbosity(verbosity)
    report(1, f"{len(finished)} trials")
    assert best.verdict
    assert first.verdict
    chosen = best if best.verdict.clearly_beats(first.verdict) else first
    chosen.interrupted = interrupted
    return chosen


def _loss(run: Run) -> float:
    assert run.verdict
    return run.verdict.loss


def _proposed(trial: Any, defaults: Settings, fixed: set[str]) -> Settings:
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
