"""Joins a Ray cluster, or starts one that neither listens to nor contacts any other host."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pkgutil import resolve_name
from typing import Any
from urllib.parse import urlsplit

import ray
import ray.data
from ray.exceptions import RayError

from hmilkit.display import printable
from hmilkit.errors import HmilkitError

_CONNECT_SECONDS = 10
_ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: take loopback, and look for no route out
}
_INTERNALS = (
    ("ray._private.node:Node", "start_api_server", lambda *_, **__: None),
    ("ray._private.ray_constants", "ENABLE_RAY_CLUSTER", False),  # Ray has read that variable on import
)
"""What no option of Ray's does. Check these, and what else Ray contacts, before allowing a newer Ray."""


def connect(address: str | None) -> None:
    """Use the connection that this process has, or else make one. A local cluster ends with the process."""
    if ray.is_initialized():
        return
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    if not address or address == "local":
        with loopback_only():
            ray.init("local", include_dashboard=False, **quiet)
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if parts.hostname and parts.port:  # Ray would try a wrong address for many minutes
            socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
        with loopback_only() if is_loopback(parts.hostname or "") else nullcontext():
            ray.init(address, **quiet)
    except (OSError, ValueError, RayError) as error:
        cause = str(error).partition("\n")[0]
        raise HmilkitError(printable(f"cannot join the Ray cluster at {address}: {cause}")) from None


@contextmanager
def loopback_only() -> Iterator[None]:
    """Nodes that start in this block bind to loopback and report nothing.

    With the dashboard and usage reporting off, Ray still starts the dashboard's process, which asks the
    metadata addresses of three clouds where it is. No option prevents that, so the process is not started.
    """
    with ExitStack() as undo:
        for place, name, replacement in _INTERNALS:
            try:
                owner = resolve_name(place)
                undo.callback(setattr, owner, name, getattr(owner, name))
            except (ImportError, AttributeError):
                raise HmilkitError(
                    f"Ray {ray.__version__} has no {name}, so hmilkit cannot keep it from contacting other "
                    "hosts: install the version that hmilkit's 'ray' extra asks for"
                ) from None
            setattr(owner, name, replacement)
        for name, value in _ENVIRONMENT.items():
            if name in os.environ:
                undo.callback(os.environ.update, {name: os.environ[name]})
            undo.callback(os.environ.pop, name, None)
            os.environ[name] = value
        yield


def is_loopback(host: str) -> bool:
    """Whether a host's name or address means this machine alone."""
    return host in ("localhost", "::1") or host.startswith("127.")
