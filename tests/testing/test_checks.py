"""Each check fails on a plugin that is broken in the way that it looks for."""

import json
import mmap
import re
from dataclasses import dataclass, field, make_dataclass

import pytest
import torch

import hmilkit as hk
from hmilkit import testing
from hmilkit.testing import (
    Check,
    ConformanceError,
    FormatCase,
    InputCase,
    LeafCase,
    aggregations,
    formats,
    inputs,
    layers,
    leaves,
    models,
)
from hmilkit.testing.runner import checks_in


def aggregation(forward, **members):
    return type("Broken", (hk.Aggregation,), {"name": "broken", "forward": staticmethod(forward)} | members)


def layer(forward):
    return type("Broken", (hk.Layer,), {"name": "broken", "forward": staticmethod(forward)})


@dataclass
class SoundLeaf(hk.Leaf):
    name = "sound"
    width = 1
    shift: float = 0.0

    def inputs(self):
        return [hk.NumberInput()]

    def encode(self, x):
        return x.clamp(-9, 9).float()[:, None] + self.shift


def leaf(**members):
    return LeafCase(type("Broken", (SoundLeaf,), {"name": "broken"} | members), [0, 1.5, -2, 4])


@dataclass
class SoundInput(hk.Input):
    name = "sound"
    tensor = "number"

    def convert(self, value):
        return float(len(value)) if isinstance(value, str) else None


def source(**members):
    return InputCase(type("Broken", (SoundInput,), members)(), ["a", "abc"])


class SoundFormat(hk.Format):
    name = "sound"
    suffixes = (".sound",)

    def read(self, stream, options):
        for number, line in enumerate(stream, 1):
            yield {"n": int(line)} if line.strip().isdigit() else hk.BadRecord(f"line {number}", "no number")


def adapter(**members):
    return FormatCase(
        type("Broken", (SoundFormat,), members), b"1\n2\n", [{"n": 1}, {"n": 2}], b"1\nx\n", "line 2"
    )


def reading(record):
    return adapter(read=lambda self, stream, options: map(record, stream))


def refuse(line):
    raise hk.ReadError("line 2")


class Root(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(()))

    def forward(self, x):
        return (x.clamp(-9, 9).float()[:, None] * self.gain).abs().sqrt()


class Unsaved(hk.Aggregation):
    name = "unsaved"

    def __init__(self, width):
        super().__init__(width)
        self.projection = torch.randn(width, width)

    def forward(self, items, bags):
        return bags.mean(items @ self.projection)


def fit_with_hidden_state(cls, values):
    made = cls()
    made.hidden = 3.0
    return made


def with_hidden_state():
    case = source(convert=lambda self, value: getattr(self, "hidden", 0.0))
    case.input.hidden = 3.0
    return case


def ranks(items):
    return torch.arange(items.shape[0])[:, None]


def other_when_exporting(x):
    return x + 1 if torch.compiler.is_exporting() else x


WithSet = make_dataclass("WithSet", [("seen", set, field(default_factory=set))], bases=(SoundLeaf,))
BROKEN = [
    (aggregations.check_shape, aggregation(lambda x, bags: bags.mean(x).sum(1)), "expected float32"),
    (
        aggregations.check_shape,
        aggregation(lambda x, bags: bags.sizes.expand(-1, len(x))),
        "number of columns",
    ),
    (aggregations.check_shape, aggregation(lambda x, bags: bags.sum(x[:, 0])), "ops of Bags take"),
    (aggregations.check_order_invariance, aggregation(lambda x, bags: bags.sum(x * ranks(x))), "reordering"),
    (
        aggregations.check_batch_independence,
        aggregation(lambda x, bags: bags.sum(x.softmax(0))),
        "other bags",
    ),
    (aggregations.check_empty_bags, aggregation(lambda x, bags: bags.sum(x - x.max())), "RuntimeError"),
    (
        aggregations.check_finite_gradients,
        aggregation(lambda x, bags: bags.sum(x * x).sqrt()),
        "gradient.*zeros",
    ),
    (aggregations.check_finite_gradients, aggregation(lambda x, bags: bags.sum(x.exp())), "large values"),
    (aggregations.check_items_unchanged, aggregation(lambda x, bags: bags.sum(x.relu_())), "in place"),
    (aggregations.check_direct, aggregation(lambda x, bags: bags.sum(x) + 1, direct=True), "zeros"),
    (
        aggregations.check_direct,
        aggregation(lambda x, bags: bags.sum(x) * len(x), direct=True),
        "row for each",
    ),
    (layers.check_shape, layer(lambda x: x.squeeze()), "expected float32"),
    (layers.check_batch_independence, layer(lambda x: x - x.mean(0)), "other rows"),
    (layers.check_finite_gradients, layer(lambda x: x.abs().sqrt()), "gradient"),
    (inputs.check_converts, source(tensor="text"), "not a text"),
    (inputs.check_mistyped_values, source(convert=lambda self, value: float(len(value))), "return None"),
    (inputs.check_mistyped_values, source(convert=lambda self, value: value), "gives"),
    (inputs.check_batch_independence, source(convert_all=lambda self, all_: [1.0] * len(all_)), "differ"),
    (inputs.check_settings, with_hidden_state(), "outside its fields"),
    (leaves.check_suitability, leaf(suitability=lambda values: 0.9), "expected None"),
    (
        leaves.check_suitability,
        leaf(suitability=lambda values: values.share(lambda v: v > 9) or None),
        "Error",
    ),
    (leaves.check_features, leaf(width=2), r"must return a tensor \[values, 2\]"),
    (leaves.check_features, leaf(encode=lambda self, x: x.log()[:, None]), "not finite"),
    (leaves.check_features, leaf(inputs=lambda self: [hk.NumberInput(pattern="kg")]), "none of its inputs"),
    (leaves.check_batch_independence, leaf(encode=lambda self, x: (x - x.mean())[:, None]), "other values"),
    (leaves.check_missing_values, leaf(encode=lambda self, x: x.view(len(x), -1)), "RuntimeError"),
    (leaves.check_mistyped_values, leaf(encode=lambda self, x: x[:, None]), "not finite"),
    (leaves.check_finite_gradients, leaf(encoder=lambda self: Root()), "gradient of .*gain"),
    (leaves.check_settings, LeafCase(WithSet, [1, 2]), "JSON values"),
    (
        leaves.check_settings,
        leaf(fit=classmethod(fit_with_hidden_state), hidden=0.0, encode=lambda s, x: x[:, None] + s.hidden),
        "outside its fields",
    ),
    (leaves.check_per_path, leaf(per_path=("shift",)), "encode reads shift"),
    (leaves.check_per_path, leaf(per_path="shift"), "tuple of field names"),
    (formats.check_documents, reading(lambda line: {"n": line.decode()}), "document 1 is"),
    (formats.check_plain_values, reading(lambda line: {int(line): 1}), "keys must be text"),
    (formats.check_plain_values, reading(lambda line: {"n": [{1, 2}]}), "a set is not"),
    (formats.check_suffixes, adapter(suffixes=".sound"), "must be a tuple"),
    (
        formats.check_suffixes,
        adapter(read=lambda s, stream, o: [mmap.mmap(stream.fileno(), 0)]),
        "sample.sound",
    ),
    (formats.check_recognition, adapter(recognises=lambda head, options: True), "prose"),
    (formats.check_recognition, adapter(recognises=lambda head, options: head.decode() == "1"), "Unicode"),
    (formats.check_located_errors, reading(lambda line: {}), "without an error"),
    (formats.check_located_errors, reading(json.loads), "does not say 'line 2'"),
    (formats.check_located_errors, reading(refuse), "cannot be skipped"),
    (models.check_save_and_load, Unsaved, "loaded model differs"),
    (models.check_onnx_parity, layer(other_when_exporting), "differs from torch"),
]


@pytest.mark.parametrize(("function", "subject", "message"), BROKEN, ids=[row[0].__name__ for row in BROKEN])
def test_a_broken_plugin_fails(function, subject, message):
    with pytest.raises(ConformanceError, match=f"{function.__name__}: .*{message}"):
        Check(function, (subject,))()


def test_every_check_has_a_broken_plugin():
    modules = (aggregations, formats, inputs, layers, leaves, models)
    defined = {
        value for module in modules for name, value in vars(module).items() if name.startswith("check_")
    }
    assert (
        {row[0] for row in BROKEN} == {check for module in modules for check in checks_in(module)} == defined
    )


def test_the_plugins_are_sound_until_broken():
    testing.check(adapter(), source())
    for function in checks_in(leaves):
        function(leaf())


def test_a_shared_model_names_the_subject_at_fault():
    with pytest.raises(ConformanceError, match=r"^unsaved-check_save_and_load"):
        Check(models.check_save_and_load, (leaf(), Unsaved))()


def test_check_lists_every_failure_and_registers_nothing():
    with pytest.raises(ConformanceError) as failure:
        testing.check(reading(lambda line: {1: 1}))
    assert re.findall(r"^sound-check_(\w+)", str(failure.value), re.MULTILINE) == [
        "documents",
        "plain_values",
        "suffixes",
        "located_errors",
    ]
    with pytest.raises(hk.PluginError, match="no format 'sound'"):
        list(hk.read(b"1\n", format="sound"))


def test_a_leaf_without_examples_is_told_what_to_do():
    with pytest.raises(hk.PluginError, match=r"wrap it in hmilkit\.testing\.LeafCase"):
        testing.check(SoundLeaf)
