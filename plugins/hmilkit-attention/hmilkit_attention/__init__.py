"""Gated attention pooling for hmilkit."""

import hmilkit as hk


@hk.hookimpl
def hmilkit_aggregations() -> list[type]:
    from hmilkit_attention.gated import GatedAttention

    return [GatedAttention]
