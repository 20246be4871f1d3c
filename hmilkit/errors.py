"""The errors that a user can put right. The command line prints them without a traceback."""

from importlib.util import find_spec


class HmilkitError(ValueError):
    """Base of every error that hmilkit raises on purpose."""


class ReadError(HmilkitError):
    """A source cannot be read. The message names the file and the line, record or byte."""


class LimitError(ReadError):
    """Input is past a stated limit of depth, record size or number of paths."""


class PathError(HmilkitError):
    """A path is malformed or matches nothing."""


class LabelError(HmilkitError):
    """The labels do not make a task that can be learned."""


class ModelFileError(HmilkitError):
    """A stored model, schema or extractor is damaged, or is not one."""


class ExportError(HmilkitError):
    """A network cannot become a correct ONNX graph."""


class PluginError(HmilkitError):
    """A component is unknown, absent or breaks its contract."""


class ProviderError(HmilkitError):
    """An execution provider of onnxruntime is installed, but does not start."""


class MissingExtraError(HmilkitError, ImportError):
    """An optional dependency is not installed."""


class UnreadWarning(UserWarning):
    """Under `on_error="skip"`, damage hid the rest of a file, and with it an unknown number of records."""


def require_extra(extra: str, *modules: str) -> None:
    """Raise one line that names the extra to install, unless all its `modules` are there."""
    for module in modules:
        if find_spec(module) is None:
            raise MissingExtraError(
                f"this needs {module}: install hmilkit's '{extra}' extra, as in pip install '.[{extra}]'"
            )
