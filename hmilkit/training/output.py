"""Where a run's model and checkpoint go."""

import logging
from pathlib import Path

from hmilkit.files import CHECKPOINT, check_writable
from hmilkit.model.model import Model
from hmilkit.training.rescue import rehearse_write, save_or_rescue

log = logging.getLogger("hmilkit")


class Output:
    """The model's file, shown to be writable. A checkpoint lies beside it, unless it is a pipe or device."""

    def __init__(self, path: Path, resume: bool) -> None:
        rehearse_write(path)
        self._path = path
        self.checkpoint: Path | None = None
        if path.is_file() or not path.exists():
            self.checkpoint = path.with_name(f"{path.name}.checkpoint")
            check_writable(self.checkpoint, CHECKPOINT)
            if self.checkpoint.exists() and not resume:
                log.warning(
                    "starting afresh; to continue from %s, stop now and add --resume", self.checkpoint
                )

    def save(self, model: Model) -> None:
        """Save the model, and only then remove the checkpoint. An unfinished model replaces no file."""
        path = self._path
        interrupted = model.record.get("interrupted")
        if interrupted and path.is_file():
            path = path.with_name(f"{path.stem}.interrupted{path.suffix}")
        save_or_rescue(model, path)
        if interrupted:
            can_resume = self.checkpoint and self.checkpoint.exists()
            log.warning("it is saved as %s%s", path, "; --resume continues the run" if can_resume else "")
        elif self.checkpoint:
            self.checkpoint.unlink(missing_ok=True)
