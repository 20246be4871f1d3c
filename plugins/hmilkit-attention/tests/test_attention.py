import torch
from hmilkit_attention.gated import GatedAttention

import hmilkit as hk
from hmilkit.testing import parametrize_with_checks


@parametrize_with_checks(GatedAttention)
def test_conformance(check):
    check()


def test_it_follows_the_formula():
    torch.manual_seed(0)
    pool, items = GatedAttention(4), torch.randn(7, 4)
    for bag, pooled in zip(items.split([5, 2]), pool(items, hk.Bags.of_sizes([5, 2])), strict=True):
        scores = pool.score(torch.tanh(pool.content(bag)) * torch.sigmoid(pool.gate(bag)))
        torch.testing.assert_close(pooled, (scores.softmax(0) * bag).sum(0))


def test_it_learns_to_pick_the_marked_item_where_a_mean_cannot():
    torch.manual_seed(0)
    pool, bags = GatedAttention(2), hk.Bags.of_sizes([10] * 32)
    items = torch.stack([(torch.arange(320) % 10 == 3).float(), torch.randn(320)], 1)
    wanted, optimiser = items[3::10, 1], torch.optim.Adam(pool.parameters(), 0.03)
    for _ in range(60):
        optimiser.zero_grad()
        loss = (pool(items, bags)[:, 1] - wanted).square().mean()
        loss.backward()
        optimiser.step()
    assert loss < 0.01 * (bags.mean(items)[:, 1] - wanted).square().mean()


def test_it_is_found_by_name():
    extractor = hk.suggest_extractor(hk.infer_schema([{"tags": ["a", "b"]}, {"tags": ["a"]}]))
    assert "attention" in str(hk.reflect(extractor, aggregation="attention"))


def test_a_member_is_not_changed_by_what_another_learns():
    documents = [{"tags": ["a", "b", "c"][: 1 + number % 3]} for number in range(30)]
    extractor = hk.suggest_extractor(hk.infer_schema(documents))
    torch.manual_seed(0)
    network = hk.reflect(extractor, width=8, members=2, aggregation="attention")
    before = network(extractor(documents))
    before[:, :8].sum().backward()
    torch.optim.SGD(network.parameters(), 0.1).step()
    after = network(extractor(documents))
    assert not after[:, :8].equal(before[:, :8])
    assert after[:, 8:].equal(before[:, 8:])
