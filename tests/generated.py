"""Generated documents with a planted cause, for tests and benchmarks. Each has the label `y`."""

from random import Random

WORDS = [
    f"{a}{b}{c}" for a in "bdfgklmnprst" for b in ("a", "e", "io", "u") for c in ("n", "rk", "st", "lle")
]


def wide(count, leaves=1000, seed=0):
    """Flat records of numbers and categories, of which three decide the label."""
    rng = Random(seed)
    for _ in range(count):
        record = {
            f"f{at}": rng.choice(WORDS[:6]) if at % 2 else round(rng.gauss(0, 1), 3) for at in range(leaves)
        }
        yield record | {"y": record["f0"] + record["f2"] + (record["f1"] == WORDS[0]) > 0.2}


def logs(count, events=10, words=8, seed=0):
    """A bag of events with text. The label says whether one of them is an alarm."""
    rng = Random(seed)
    for _ in range(count):
        bag = [
            {
                "kind": rng.choice(WORDS[:9]),
                "took": round(rng.expovariate(0.1), 2),
                "note": " ".join(rng.choices(WORDS, k=words)),
            }
            for _ in range(events)
        ]
        if alarmed := rng.random() < 0.5:
            rng.choice(bag)["kind"] = "alarm"
        yield {"events": bag, "y": alarmed}


def process_trees(count, depth=60, seed=0):
    """Branching trees as deep as `depth`. The label says whether any process is a miner."""
    rng = Random(seed)

    def process(children):
        return {"name": rng.choice(WORDS[:8]), "threads": rng.randrange(1, 9), "children": children}

    for number in range(count):
        spine = [process([])]
        for _ in range(depth - 1 if number % 10 == 0 else rng.randrange(depth)):
            spine.append(process([spine[-1]] + [process([]) for _ in range(rng.random() < 0.3)]))
        if infected := rng.random() < 0.5:
            rng.choice(spine)["name"] = "miner"
        yield {"processes": [spine[-1]], "y": infected}


def binary_reports(count, seed=0):
    """Reports on executables, shaped like the EMBER set. Any of three signs makes one malicious."""
    rng = Random(seed)
    for _ in range(count):
        sign = rng.choice([None, None, None, "histogram", "section", "import"])
        histogram = [
            int(rng.lognormvariate(5 + 1.5 * (sign == "histogram" and at >= 224), 1)) for at in range(256)
        ]
        sections = [
            {
                "name": name,
                "size": int(rng.lognormvariate(9, 2)),
                "entropy": round(rng.uniform(1, 6.5), 3),
                "props": ["READ"],
            }
            for name in rng.sample([".text", ".data", ".rsrc", ".reloc", ".tls"], rng.randint(2, 5))
        ]
        libraries = [
            "kernel32",
            *(f"{rng.choice(WORDS)}{rng.randrange(3)}" for _ in range(rng.randint(1, 5))),
        ]
        imports = {
            f"{name}.dll": [f"Get{word.title()}" for word in rng.sample(WORDS, rng.randint(1, 6))]
            for name in libraries
        }
        if sign == "section":
            rng.choice(sections)["entropy"] = round(rng.uniform(7.3, 8), 3)
        if sign == "import":
            rng.choice(list(imports.values())).append("WriteRemoteMemory")
        yield {
            "sha256": rng.randbytes(32).hex(),
            "histogram": histogram,
            "sections": sections,
            "imports": imports,
            "y": int(bool(sign)),
        }
