"""Runs the guides for tables and event logs, on generated data."""

import json
import re
import shlex
from pathlib import Path
from random import Random

import pandas as pd
import pytest

import hmilkit as hk

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL)


def follow(page, cli):
    """Runs all commands and code, and checks the line of predictions that the page shows."""
    outputs = {}
    for command in "".join(blocks(page, "sh")).splitlines():
        _, name, *arguments = shlex.split(command)
        result = cli(name, *arguments)
        assert not result.returncode, result.stderr
        outputs[name] = result.stdout
    for code in blocks(page, "python"):
        exec(code, {})
    shown = json.loads(blocks(page, "text")[0])
    first = json.loads(outputs["predict"].splitlines()[0])
    assert first == shown | {"probabilities": pytest.approx(shown["probabilities"], abs=0.25)}
    return outputs


def test_related_tables(cli):
    """Those who leave buy in Graz. Later orders say the opposite, and must not be seen."""
    random = Random(0)
    customers = pd.DataFrame({"customer_id": [*range(200), *range(1000, 1040)], "asked_at": "2031-06-01"})
    customers["churned"] = [bool(random.randrange(2)) and n != 1000 for n in customers.customer_id]
    orders = [
        {"customer_id": customer, "placed_at": day, "total": 12.5, "shop_id": 1 + (churned != is_later)}
        for customer, churned in zip(customers.customer_id, customers.churned, strict=True)
        for day, is_later in (("2031-05-20", False), ("2031-06-01", True))
    ]
    customers[:200].to_csv("customers.csv", index=False)
    customers[200:].to_csv("new.csv", index=False)
    pd.DataFrame(orders).to_parquet("orders.parquet")
    Path("shops.csv").write_text("shop_id,city\n1,Brno\n2,Graz\n")
    Path("shop.tables.toml").write_text(blocks("tables.md", "toml")[0])
    assert next(iter(hk.read("new.csv::shop.tables.toml"))) == json.loads(blocks("tables.md", "json")[0])
    assert re.search(r"^accuracy +1\.0", follow("tables.md", cli)["evaluate"], re.MULTILINE)


def test_event_logs(cli):
    """Infected hosts use port 6667."""
    random = Random(0)
    labels = {f"10.0.1.{n}": random.choice(["clean", "infected"]) for n in range(200)}
    flows = pd.DataFrame(
        {"host": host, "port": port, "bytes": random.randint(50, 6000)}
        for host, label in labels.items()
        for port in (53, 6667 if label == "infected" else 443)
    )
    flows.to_json("flows.jsonl", orient="records", lines=True)
    flows.assign(label=flows.host.map(labels)).to_csv("labelled-flows.csv", index=False)
    pd.DataFrame(labels.items(), columns=["host", "label"]).to_csv("hosts.csv", index=False)
    events, bag = blocks("event-logs.md", "json")
    Path("today.jsonl").write_text(events)
    assert next(iter(hk.read("today.jsonl", bag_by="host"))) == json.loads(bag)
    assert '"infected",' in follow("event-logs.md", cli)["predict"].splitlines()[1]
