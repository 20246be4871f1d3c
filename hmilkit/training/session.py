"""Takes a problem to its model: here or on Ray, with checkpoints, and through Ctrl-C."""

import logging
from dataclasses import dataclass
from pathlib import Path

from hmilkit.errors import HmilkitError
from hmilkit.files import CHECKPOINT, check_writable
from hmilkit.training.checkpoint import Checkpoint, Pacer
from hmilkit.training.loop import Run
from hmilkit.training.model import Model
from hmilkit.training.problem import Problem
from hmilkit.training.rescue import rehearse_write, save_or_rescue
from hmilkit.training.saved import model_bytes
from hmilkit.training.workspace import Workspace

log = logging.getLogger("hmilkit")


@dataclass
class Session:
    """Checkpoints lie beside `output`. Without one, nothing is written."""

    output: Path | None
    resume: bool
    seconds: float

    def __post_init__(self) -> None:
        if not (isinstance(self.seconds, int | float) and self.seconds >= 0):
            raise HmilkitError(f"checkpoint_seconds must be 0 or more, not {self.seconds!r}")
        if self.resume and self.output is None:
            raise HmilkitError("resume needs the output of the run to continue")
        if self.output:
            rehearse_write(self.output)
        self.checkpoint: Path | None = None
        if self.output and (self.output.is_file() or not self.output.exists()):
            self.checkpoint = self.output.with_name(f"{self.output.name}.checkpoint")
            check_writable(self.checkpoint, CHECKPOINT)
            if self.checkpoint.exists() and not self.resume:
                log.warning(
                    "starting afresh; to continue from %s, stop now and add --resume", self.checkpoint
                )

    def check_savable(self, problem: Problem, run: Run) -> None:
        """Fail before training if its model could not be saved, as with a layer that is not registered."""
        if self.output:
            model_bytes(run.learner, problem.description, {})

    def train(self, problem: Problem, run: Run, workspace: Workspace, allow_gpu: bool) -> None:
        """Train a new run until it has settled, at its end or at Ctrl-C."""
        self.check_savable(problem, run)
        engine = workspace.engine
        team = (1, False)
        save = None
        if engine.ray:
            from hmilkit.distributed.ray_train import team_of

            team = team_of(engine.jobs, engine.address, allow_gpu)
        if self.checkpoint:
            checkpoint = Checkpoint(self.checkpoint, run, team[0])
            save = checkpoint.write
            run.at_rest = Pacer(save, self.seconds)
            if self.resume:
                checkpoint.resume()
        try:
            if engine.ray:
                from hmilkit.training.on_ray import run_epochs_on_ray

                run_epochs_on_ray(problem, run, team, workspace.folder, save, self.seconds)
            else:
                run.run_epochs()
        except KeyboardInterrupt:
            run.stop()
        else:
            run.settle()

    def finish(self, model: Model) -> Model:
        """Save the model, and only then remove the checkpoint. An unfinished model replaces no file."""
        interrupted = model.record.get("interrupted")
        if interrupted:
            log.warning("training was interrupted; this is the best model so far")
        if self.output:
            if interrupted and self.output.is_file():
                self.output = self.output.with_name(f"{self.output.stem}.interrupted{self.output.suffix}")
            save_or_rescue(model, self.output)
            if interrupted:
                can_resume = self.checkpoint and self.checkpoint.exists()
                advice = "; --resume continues the run" if can_resume else ""
                log.warning("it is saved as %s%s", self.output, advice)
            elif self.checkpoint:
                self.checkpoint.unlink(missing_ok=True)
        return model
