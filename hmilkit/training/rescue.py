"""Keeps a trained model when it cannot be saved where the user asked."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir, mkdtemp

from hmilkit.errors import HmilkitError
from hmilkit.files import atomic_write
from hmilkit.model.model import Model

_OTHER_PLACES: tuple[Callable[[], str | Path], ...] = (gettempdir, Path.home)


class UnsavedModelError(HmilkitError, OSError):
    """Training ended, but its output could not be written."""

    model: Model
    rescue: Path | None
    """The file that was written in its place, if any could be."""


class _RehearsalError(Exception):
    pass


def rehearse_write(path: Path) -> None:
    """Fail now if the folder would refuse the file. Nothing is left in it."""
    try:
        with suppress(_RehearsalError), atomic_write(path):
            raise _RehearsalError
    except OSError as error:
        raise HmilkitError(f"cannot write {path}: {error.strerror}") from error


def save_or_rescue(model: Model, path: Path) -> None:
    """Save the model, or raise an `UnsavedModelError` that says where it is."""
    try:
        model.save(path)
    except Exception as cause:
        rescue = _rescued(model)
        kept = f"It is saved as {rescue} instead" if rescue else "No other folder could take it"
        error = UnsavedModelError(
            f"the model is trained, but saving it as {path} failed ({cause}). {kept}. "
            "In Python, it is this error's `model`"
        )
        error.model = model
        error.rescue = rescue
        raise error from cause


def _rescued(model: Model) -> Path | None:
    for place in _OTHER_PLACES:
        with suppress(Exception):
            folder = Path(mkdtemp(prefix="hmilkit-rescue-", dir=place()))  # which only this user can read
            try:
                model.save(folder / "model.hmil")
            except Exception:
                folder.rmdir()
            else:
                return folder / "model.hmil"
    return None
