import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

import hmilkit as hk
from hmilkit.learners.network.optimiser import Optimiser
from hmilkit.scans import generate_scans

SCANS = list(generate_scans(1200))
TINY = [{"x": number % 3, "y": number % 3 == 0} for number in range(3000)]
SMALL = ["--target", "device_class", "--width", 16, "--members", 2, "--epochs", 4, "--batch-size", 32, "-q"]
ROOM = 1000


@pytest.fixture
def press_ctrl_c(monkeypatch):
    """Raises KeyboardInterrupt once, when a share of the training is done."""

    def at(share):
        step = Optimiser.step

        def interrupted(self, examples, trains, progress, rng):
            if progress >= share:
                monkeypatch.setattr(Optimiser, "step", step)
                signal.raise_signal(signal.SIGINT)
            return step(self, examples, trains, progress, rng)

        monkeypatch.setattr(Optimiser, "step", interrupted)

    return at


@contextmanager
def full_disk():
    """No file may grow past `ROOM` bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (ROOM, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("memory", [64, 2])
def test_a_killed_run_resumes_to_the_same_model(memory, cli, jsonl, tmp_path, monkeypatch):
    cache, killed, unbroken = tmp_path / "cache", tmp_path / "killed.hmil", tmp_path / "unbroken.hmil"
    arguments = ["train", jsonl(SCANS), *SMALL, "--memory-mb", memory, "--cache", cache]
    command = [sys.executable, "-m", "hmilkit", *arguments, "-o", killed, "--checkpoint-seconds", 0]
    with subprocess.Popen(list(map(str, command))) as process:
        while process.poll() is None and not (tmp_path / "killed.hmil.checkpoint").exists():
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    steps, step = [], Optimiser.step
    monkeypatch.setattr(Optimiser, "step", lambda *arguments: steps.append(1) or step(*arguments))
    assert "resuming" in cli(*arguments, "-o", killed, "--resume").stderr
    resumed_steps = len(steps)
    assert cli(*arguments, "-o", unbroken).returncode == 0
    assert 0 < resumed_steps < len(steps) - resumed_steps
    assert killed.read_bytes() == unbroken.read_bytes()
    assert not list(tmp_path.glob("*.checkpoint"))
    assert len(list(cache.iterdir())) == 1


def test_ctrl_c_saves_the_best_model_and_only_the_same_run_resumes(cli, jsonl, tmp_path, press_ctrl_c):
    output, checkpoint = tmp_path / "model.hmil", tmp_path / "model.hmil.checkpoint"
    data, options = jsonl(SCANS), [*SMALL, "--checkpoint-seconds", 0, "-o", output]
    press_ctrl_c(0.8)
    stopped = cli("train", data, *options)
    assert stopped.returncode == 130
    assert "interrupted" in stopped.stderr
    assert str(output) in stopped.stderr
    assert hk.load(output).evaluate(SCANS)["accuracy"] > 0.8
    relabelled = jsonl(
        [SCANS[0] | {"device_class": SCANS[0]["device_class"] + "S"}, *SCANS[1:]], "other.jsonl"
    )
    for other, what in [
        ([relabelled], "data"),
        ([data, "--drop", "mac"], "data"),
        ([data, "--seed", 1], "seed"),
        ([data, "--epochs", 5], "settings"),
    ]:
        assert f"differs in its {what}" in cli("train", *options, *other, "--resume").stderr
    whole = checkpoint.read_bytes()
    checkpoint.write_bytes(whole[:-5000] + bytes([whole[-5000] ^ 1]) + whole[-4999:])
    assert "damaged" in cli("train", data, *options, "--resume").stderr
    checkpoint.write_bytes(whole)
    assert cli("train", data, *options, "--resume").returncode == 0
    assert cli("train", data, *SMALL, "-o", tmp_path / "unbroken.hmil").returncode == 0
    assert output.read_bytes() == (tmp_path / "unbroken.hmil").read_bytes()


@pytest.mark.parametrize(("share", "written"), [(0, []), (0.5, ["model.interrupted.hmil"])])
def test_an_unfinished_model_replaces_no_file(share, written, cli, jsonl, tmp_path, press_ctrl_c):
    output = tmp_path / "model.hmil"
    output.write_text("last week's model")
    press_ctrl_c(share)
    assert cli("train", jsonl(SCANS[:200]), *SMALL, "-o", output).returncode == 130
    assert output.read_text() == "last week's model"
    assert [file.name for file in tmp_path.glob("model.*.*")] == written  # a short run writes no checkpoint


def test_resuming_with_no_checkpoint_starts_afresh(cli, jsonl, tmp_path):
    result = cli("train", jsonl(SCANS[:100]), *SMALL, "-o", tmp_path / "model.hmil", "--resume")
    assert result.returncode == 0
    assert "from the beginning" in result.stderr


KEPT = {"kept.hmil": "as it was", "kept.onnx": "as it was"}
WRITES = {
    "save": "model.save(folder / 'kept.hmil')",
    "export": "model.export_onnx(folder / 'kept.onnx')",
    "cache": "hk.fit(data, 'y', cache=folder, **quick)",
    "checkpoint": "hk.fit(data, 'y', output=folder / 'new', checkpoint_seconds=0, **quick)",
}
KILLED = f"""
import os, pathlib, resource, signal, sys
import hmilkit as hk, hmilkit.export.onnx_file

data, root, quick = sys.argv[1], pathlib.Path(sys.argv[2]), dict(epochs=1, width=8, progress=False)
model = hk.fit(data, 'y', **quick)
for name, statement in {WRITES!r}.items():
    if not os.fork():  # the system kills the child in the middle of its write
        folder = root / name
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, ({ROOM}, {ROOM}))
        exec(statement)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def folders_with_a_file(root):
    for name in WRITES:
        (root / name).mkdir()
        for file, text in KEPT.items():
            (root / name / file).write_text(text)
    return [root / name for name in WRITES]


def test_a_kill_during_a_write_leaves_no_damaged_file_in_place(jsonl, tmp_path):
    data, folders = jsonl(TINY), folders_with_a_file(tmp_path)
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "OMP_NUM_THREADS": "1"}
    codes = subprocess.check_output([sys.executable, "-c", KILLED, data, tmp_path], env=environment)
    assert list(map(int, codes.split())) == [-signal.SIGXFSZ] * len(WRITES)
    for folder in folders:
        assert {file: (folder / file).read_text() for file in KEPT} == KEPT
        (cut_short,) = (file for file in folder.rglob("*") if file.stat().st_size == ROOM)
        assert cut_short.suffix == ".part" or "hmilkit-scratch-" in str(cut_short)
    hk.fit(data, "y", cache=tmp_path / "cache", epochs=1, progress=False)
    assert sorted(file.suffix for file in (tmp_path / "cache").iterdir()) == ["", ".hmil", ".onnx"]


def test_a_full_disk_leaves_every_folder_as_it_was(jsonl, tmp_path):
    data, quick = jsonl(TINY), {"epochs": 1, "width": 8, "progress": False}
    names = {"hk": hk, "data": data, "quick": quick, "model": hk.fit(data, "y", **quick)}
    for folder, statement in zip(folders_with_a_file(tmp_path), WRITES.values(), strict=True):
        with pytest.raises((OSError, hk.HmilkitError), match="File too large"), full_disk():
            exec(statement, names | {"folder": folder})
        assert {file.name: file.read_text() for file in folder.iterdir()} == KEPT
