"""A training loop of your own, on generated scans: a DataLoader, a custom layer and two heads.

python examples/custom_loop.py
"""

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch.utils.data import DataLoader

import hmilkit as hk
from hmilkit.scans import generate_scans

torch.manual_seed(0)
train, test = list(generate_scans(2000, seed=0)), list(generate_scans(500, seed=1))
classes = sorted({scan["device_class"] for scan in train})


def targets(scans):
    """The class, and as a second task whether the device announces itself by mDNS."""
    numbers = torch.tensor([classes.index(scan["device_class"]) for scan in scans])
    return numbers, torch.tensor([float("mdns_services" in scan) for scan in scans])


def block(width):
    """The layer for each open port."""
    return nn.Sequential(nn.Linear(width, width), nn.GELU())


extractor = hk.suggest_extractor(
    hk.infer_schema(train),
    drop=["device_class", "mdns_services"],  # both targets
    leaves={"services[*].port": "categorical"},
)
network = hk.reflect(extractor, width=32, layers={"services[*]": block})
model = nn.Sequential(network, nn.Linear(network.out_features, len(classes) + 1))

batch, (numbers, announces) = extractor(train), targets(train)  # extracted once; batch[rows] is a view
optimiser = torch.optim.AdamW(model.parameters(), lr=3e-3)
for epoch in range(1, 6):
    total = 0.0
    for rows in DataLoader(range(len(batch)), batch_size=64, shuffle=True):
        outputs = model(batch[rows])
        loss = cross_entropy(outputs[:, :-1], numbers[rows])
        loss += 0.3 * binary_cross_entropy_with_logits(outputs[:, -1], announces[rows])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        total += loss.item() * len(rows)
    print(f"epoch {epoch}: loss {total / len(batch):.3f}")

with torch.no_grad():
    right = model.eval()(extractor(test))[:, :-1].argmax(1) == targets(test)[0]
print(f"accuracy {right.float().mean():.3f} on {len(test)} test scans")
