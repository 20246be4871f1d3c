"""Networks assembled by hand. The code in docs/networks.md also trains and exports one."""

import pytest
import torch

import hmilkit as hk

DOCUMENTS = [
    {
        "town": ["Brno", "Leeds", None][n % 3],
        "size": n / 3,
        "note": f"word{n} and word{n % 4}",
        "lines": [
            {
                "kind": "abc"[(n + k) % 3],
                "price": n * k / 7,
                "count": k + 1,
                "tags": ["x", "y", "z"][: (n + k) % 4],
            }
            for k in range(n % 4)
        ],
    }
    for n in range(24)
]


def build(**options):
    torch.manual_seed(0)
    extractor = hk.suggest_extractor(hk.infer_schema(DOCUMENTS), **options)
    fields = [hk.LeafNode(extractor, "lines[*].kind"), hk.LeafNode(extractor, "lines[*].price", 8)]
    fields += [hk.BagNode(hk.LeafNode(extractor, "lines[*].tags[*]"), "lse")]
    fields += [hk.LeafNode(extractor, "lines[*]")] if "ordered" in options else []
    lines = hk.BagNode(hk.ObjectNode(fields, 12, torch.nn.Linear(12, 5), out_features=5), ["sum", "max"])
    root = hk.ObjectNode([lines, *(hk.LeafNode(extractor, path) for path in ("town", "size", "note"))])
    return root.requires_grad_(False), extractor


def test_a_document_gives_the_same_alone_and_in_any_batch():
    root, extractor = build()
    batch = extractor(DOCUMENTS)
    torch.testing.assert_close(root(batch), torch.cat([root(extractor([each])) for each in DOCUMENTS]))
    torch.testing.assert_close(root(batch[[7, 2]]), root(batch)[[7, 2]])
    assert len(root(batch).unique(dim=0)) == len(DOCUMENTS)
    assert root(extractor([])).shape == (0, root.out_features)


@pytest.mark.parametrize("options", [{}, {"ordered": ["lines"]}])
def test_order_matters_only_when_asked_for(options):
    root, extractor = build(**options)
    one, other = root(extractor([DOCUMENTS[3], DOCUMENTS[3] | {"lines": DOCUMENTS[3]["lines"][::-1]}]))
    assert torch.allclose(one, other, atol=1e-5) == (not options)


def test_a_weight_of_two_counts_as_two_items():
    root, extractor = build(weights=["lines[*].count"])
    line = {"kind": "a", "price": 2}
    bags = [[line | {"count": 2}], [line, line], [line]]
    heavy, twice, once = root(extractor([{"lines": bag} for bag in bags]))
    torch.testing.assert_close(heavy, twice)
    assert not torch.allclose(heavy, once)


def test_every_parameter_gets_a_finite_gradient_and_is_counted():
    root, extractor = build()
    root.requires_grad_()(extractor([*DOCUMENTS, {}])).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in root.parameters())
    *lines, total = str(root).splitlines()
    assert "lines[*].tags: bag by lse" in str(root)
    counts = [int(line.split("; ")[1].split()[0].replace(",", "")) for line in lines]
    assert sum(counts) == sum(p.numel() for p in root.parameters()) == int(total.split()[0].replace(",", ""))


def test_mistakes_are_explained():
    root, extractor = build()
    town, kind = hk.LeafNode(extractor, "town"), hk.LeafNode(extractor, "lines[*].kind")
    with pytest.raises(hk.HmilkitError, match="pool inner lists with a BagNode"):
        hk.ObjectNode([town, kind])
    with pytest.raises(hk.HmilkitError, match="inside a list"):
        hk.BagNode(town)
    with pytest.raises(hk.PathError, match="town"):
        hk.LeafNode(extractor, "twon")
    with pytest.raises(hk.HmilkitError, match="another extractor"):
        root(hk.suggest_extractor(hk.infer_schema(DOCUMENTS), drop=["size"])(DOCUMENTS))
