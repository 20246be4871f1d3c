import re
import runpy
import sys
from pathlib import Path
from random import Random

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def numbers_after(word, text):
    return [float(number) for number in re.findall(rf"{word} ([\d.e+-]+\d)", text)]


def molecules(count):
    """Generated. Those with nitrogen are mutagenic."""
    rng = Random(0)
    for number in range(count):
        elements = [*rng.choices("cho", k=rng.randint(3, 8)), "cn"[number % 2]]
        atoms = [
            {
                "element": element,
                "bonds": [{"bond_type": rng.choice([1, 2]), "element": rng.choice(elements)}],
            }
            for element in elements
        ]
        yield {"logp": round(rng.gauss(3, 1), 2), "atoms": atoms, "mutagenic": number % 2}


def test_mutagenesis(example, jsonl):
    assert numbers_after("accuracy", example("mutagenesis.py", jsonl(molecules(300))))[0] > 0.9
    with pytest.raises(SystemExit, match="CTUAvastLab/datasets"):
        example("mutagenesis.py")


def test_mixed_formats(example):
    output = example("mixed_formats.py")
    assert [score > 0.8 for score in numbers_after("accuracy", output)] == [True] * 4
    assert max(numbers_after("within", output)) < 1e-4


def test_custom_loop(example):
    assert numbers_after("accuracy", example("custom_loop.py"))[0] > 0.8


def test_export_and_serve(example, tmp_path):
    output = example("export_and_serve.py", tmp_path / "scan.onnx")
    assert output.startswith("PRINTER")
    assert "uptime" in output
    assert "leaves keep the prediction" in output
