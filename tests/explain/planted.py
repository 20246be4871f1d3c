"""Generated sandbox logs, in which one known value decides each label."""

from random import Random

import hmilkit as hk

FILES = [f"file{number}" for number in range(30)]


def logs(count, seed, events=(8, 14)):
    """`harmful` is the file "vault" in any event. `tags` and `cost` follow from the cores and a setting."""
    rng = Random(seed)
    for number in range(count):
        log = {
            "id": f"{rng.getrandbits(64):016x}",
            "host": {"system": rng.choice("abcd"), "cores": rng.choice([2, 4, 8])},
            "usage": [round(rng.gauss(0, 1), 2) for _ in range(4)],
            "settings": {f"key{rng.randrange(300)}": rng.choice(["on", "off"]) for _ in range(4)},
            "events": [
                {"pid": rng.randrange(50), "kind": rng.choice("xyz"), "files": rng.sample(FILES, 2)}
                for _ in range(rng.randint(*events))
            ],
        }
        harmful, traced = number % 2 == 0, rng.random() < 0.5
        if harmful:
            rng.choice(log["events"])["files"][rng.randrange(2)] = "vault"
        log["settings"]["trace" if traced else "quiet"] = "on"
        tags = ["wide"] * (log["host"]["cores"] == 8) + ["traced"] * traced
        yield log | {"harmful": harmful, "tags": tags, "cost": 10 * log["host"]["cores"] + rng.gauss(0, 1)}


def trained(target, count=600, **options):
    """A model for one of the labels."""
    others = [label for label in ("harmful", "tags", "cost") if label != target]
    options = {"epochs": 10, "batch_size": 32, "device": "cpu", "progress": False} | options
    return hk.fit(list(logs(count, 0, events=(2, 14))), target, drop=others, **options)
