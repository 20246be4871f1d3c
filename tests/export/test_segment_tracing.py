import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime
import pytest
import torch

from hmilkit.errors import ExportError
from hmilkit.export.tracing import to_onnx
from hmilkit.nn.traced_ops import segment_sum


class Layer(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, ids):
        return self.function(x, ids)


class Network(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.nodes = torch.nn.ModuleList([torch.nn.Linear(4, 4), Layer(function)])

    def forward(self, inputs):
        return (self.nodes[1](self.nodes[0](inputs["level0.x"]), inputs["level0.ids"]),)


def make_inputs(rows):
    x = torch.arange(rows * 4.0).reshape(rows, 4).sin()
    return {"level0.x": x, "unused": torch.zeros(rows, 0), "level0.ids": torch.arange(rows) % 3}


def export(network):
    return to_onnx(network, make_inputs(5), dict.fromkeys(make_inputs(5), "rows"), ["result"])


def written(x, where, values):
    x = x.clone()
    x[where] = values
    return x


def write_at_nonzero(x, ids):
    rows = ids.nonzero()[:, 0]
    return written(x, rows, -x[rows])


def test_the_file_is_plain_and_the_export_is_quiet(capfd, recwarn):
    model = export(Network(lambda x, ids: segment_sum(x, ids, torch.arange(ids.shape[0] + 1))))
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list
    onnx.checker.check_model(model, full_check=True)
    assert (model.ir_version, [(o.domain, o.version) for o in model.opset_import]) == (8, [("", 18)])
    assert not model.functions
    graph = ir.from_proto(model).graph
    assert [(value.name, str(value.shape)) for value in (*graph.inputs, *graph.outputs)] == [
        ("level0.x", "[rows,4]"),
        ("unused", "[rows,0]"),
        ("level0.ids", "[rows]"),
        ("result", "[None,4]"),
    ]
    assert b"pkg.torch" not in model.SerializeToString()
    assert b".py" not in model.SerializeToString()


SAFE = {
    "slice write": lambda x, ids: written(x, (slice(None), slice(0, 2)), 0.0),
    "mask write": lambda x, ids: written(x, x > 0, 0.0),
    "nonzero write": write_at_nonzero,
    "repeat_interleave": lambda x, ids: x.repeat_interleave(ids, dim=0),
    "hash": lambda x, ids: (ids.cumsum(0) * 1_000_003 % 2053).double().log1p(),
}


@pytest.mark.parametrize("name", SAFE)
def test_safe_layers_match_torch_on_other_sizes(name):
    network = Network(SAFE[name])
    session = onnxruntime.InferenceSession(export(network).SerializeToString())
    for rows in (0, 1, 70):
        inputs = make_inputs(rows)
        (result,) = session.run(None, {key: value.numpy() for key, value in inputs.items()})
        np.testing.assert_allclose(result, network(inputs)[0].detach().numpy(), atol=1e-5, strict=True)


def add_in_a_branch(x, ids):
    return torch.cond(x.sum() > 0, lambda x, ids: x.index_add(0, ids, x), lambda x, ids: -x, (x, ids))


REFUSED = {
    "index_add": (lambda x, ids: x.index_add(0, ids, x), "races"),
    "indexed write": (lambda x, ids: written(x, ids, -x), "races"),
    "repeated constants": (lambda x, ids: written(x, torch.tensor([1, 1]), -x[:2]), "races"),
    "in a subgraph": (add_in_a_branch, "races"),
    "mean": (lambda x, ids: x.scatter_reduce(0, ids[:, None].expand_as(x), x, "mean"), "last item"),
    "len": (lambda x, ids: x / len(x), "frozen"),
    "branch on a size": (lambda x, ids: -x if x.shape[0] > 50 else x, "frozen"),
    "branch on data": (lambda x, ids: -x if x.sum() > 0 else x, "data-dependent"),
    "no translation": (lambda x, ids: torch.searchsorted(ids, ids), "searchsorted"),
    "wrong type": (lambda x, ids: segment_sum(x.double(), ids, ids), "needs x as 2-d torch.float32"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_are_short_and_name_the_module(name, capfd):
    function, cause = REFUSED[name]
    with pytest.raises(ExportError, match=cause) as refusal:
        export(Network(function))
    assert refusal.value.module == "nodes.1"
    assert len(str(refusal.value)) < 300
    assert capfd.readouterr() == ("", "")
