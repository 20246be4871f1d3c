"""Mutagenesis in four steps: schema, extractor, network and training.

    python examples/mutagenesis.py data.json

The data are 188 molecules, each with a list of atoms that each have a list of bonds (Debnath et al. 1991,
from the CTU relational learning repository, CC0). They are the file mutagenesis/data.json in
https://github.com/CTUAvastLab/datasets
"""

import sys

import torch

import hmilkit as hk

if len(sys.argv) < 2:
    sys.exit(__doc__)
torch.manual_seed(0)
molecules = list(hk.read(sys.argv[1:]))
labels = torch.tensor([int(molecule["mutagenic"]) for molecule in molecules])
train, test = torch.randperm(len(molecules)).tensor_split([len(molecules) * 3 // 4])

# 1. What the training documents hold at each path.
schema = hk.infer_schema([molecules[row] for row in train])
print(schema)

# 2. How to encode each leaf. The label must not be a feature.
extractor = hk.suggest_extractor(schema, drop=["mutagenic"])
print(extractor)

# 3. A network in the shape of the documents.
network = hk.reflect(extractor, width=32, aggregation=["mean", "max"])
model = torch.nn.Sequential(network, torch.nn.Linear(network.out_features, 2))
print(network)

# 4. Training, as for any torch module.
batch = extractor(molecules)
optimiser = torch.optim.AdamW(model.parameters(), lr=3e-3)
for _ in range(30):
    for rows in train[torch.randperm(len(train))].split(32):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(batch[rows]), labels[rows]).backward()
        optimiser.step()

with torch.no_grad():
    right = model.eval()(batch[test]).argmax(1) == labels[test]
print(f"accuracy {right.float().mean():.3f} on {len(test)} test molecules")
