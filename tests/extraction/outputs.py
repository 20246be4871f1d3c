"""An untrained network as a fingerprint of what extraction made of documents."""

import torch

import hmilkit as hk


class Probe:
    def __init__(self, documents, reading=None, **choices):
        self.schema = hk.infer_schema(documents, **(reading or {}))
        self.extractor = hk.suggest_extractor(self.schema, **choices)
        torch.manual_seed(0)
        self.network = hk.reflect(self.extractor, width=24)
        self.network.requires_grad_(False)
        for name, parameter in self.network.named_parameters():
            if name.endswith("bias"):
                parameter += 1  # keeps the ReLUs open, so that any change of input shows

    def __call__(self, source, **reading):
        return self.network(source if isinstance(source, hk.Batch) else self.extractor(source, **reading))

    def drift(self, source, **reading):
        return self.extractor(source, **reading).drift

    def same(self, first, second):
        """Whether two documents give the same output."""
        return torch.allclose(*self([first, second]), atol=1e-5)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
