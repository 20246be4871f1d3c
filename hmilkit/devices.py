"""Chooses where torch runs."""

from typing import Any

from hmilkit.errors import HmilkitError


def chosen_device(device: Any) -> Any:
    """`device`, once it is shown to work, or by default a CUDA GPU if there is one."""
    import torch  # a batch can go to a device, but serving has no torch

    if device in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, dtype=torch.float64, device=device).device
    except (RuntimeError, AssertionError, TypeError) as error:
        raise HmilkitError(f"cannot use the device '{device}': {str(error).splitlines()[0]}") from None
