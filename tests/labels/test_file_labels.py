"""`$file` and `$folder` as targets, groups, join keys and kept values."""

import json
import random
import shutil
from pathlib import Path

import pytest

import hmilkit as hk

NAMES = [f"scans/{kind}/{kind[0]}{number}.json" for kind in ("camera", "printer") for number in range(6)]
KINDS = [name.split("/")[1] for name in NAMES]
SPELLINGS = [
    "scans",
    "./scans/../scans/",
    "{here}/scans",
    "scans/*/*.json",
    "link",
    "file://{here}/scans",
    ["scans/camera", "link/printer"],
    NAMES,
]
PACKED = ["packed/scans.zip", "zip://**/*.json::packed/scans.zip"]
QUICK = {"epochs": 1, "progress": False}


def spelled(source):
    return source.format(here=Path.cwd()) if isinstance(source, str) else source


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private-name")
    for number, (name, kind) in enumerate(zip(NAMES, KINDS, strict=True)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps({"port": len(kind), "load": number % 3}))
    (folder / "link").symlink_to("scans")
    shutil.make_archive(folder / "packed/scans", "zip", folder / "scans")
    hk.fit(folder / "scans", "$folder", output=folder / "m.hmil", **QUICK)
    return folder


@pytest.fixture(autouse=True)
def at_home(home, monkeypatch):
    monkeypatch.chdir(home)


@pytest.mark.parametrize("source", SPELLINGS + PACKED, ids=str)
def test_kept_names_do_not_depend_on_the_spelling(cli, source):
    sources = source if isinstance(source, list) else [spelled(source)]
    output = cli("predict", "m.hmil", *sources, "--keep", "$file", "--keep", "$folder").stdout
    entries = list(map(json.loads, output.splitlines()))
    expected = [name.replace("scans", "packed/scans.zip") for name in NAMES] if source in PACKED else NAMES
    assert [entry["$file"] for entry in entries] == expected
    assert [entry["$folder"] for entry in entries] == KINDS


@pytest.mark.parametrize(
    "key",
    [
        str,
        "./{}".format,
        lambda name: name.replace("/", "\\").removeprefix("scans\\"),
        lambda name: name.removesuffix(".json"),
        lambda name: Path(name).stem,
    ],
)
def test_any_spelling_of_a_key_joins_any_spelling_of_the_source(tmp_path, key):
    rows = [f"{key(name)},{kind}\n" for name, kind in zip(NAMES, KINDS, strict=True)]
    (table := tmp_path / "labels.csv").write_text("file,label\n" + "".join(rows))
    model = hk.load("m.hmil")
    for source in SPELLINGS + PACKED:
        assert list(model.outcomes(spelled(source), labels=table, on="$file").labels) == KINDS
    assert list(model.outcomes(NAMES[0], labels=table, on="$file").labels) == KINDS[:1]


def test_a_key_that_fits_two_files_is_an_error(tmp_path):
    for folder in ("a", "b"):
        shutil.copytree("scans/camera", tmp_path / "two" / folder)
    (table := tmp_path / "labels.csv").write_text("file,label\nc0.json,x\nc1.json,y\n")
    with pytest.raises(hk.LabelError, match=r"'c0.json' fits both .*a/c0.json and .*b/c0.json"):
        hk.fit(tmp_path / "two", labels=table, on="$file", **QUICK)


def test_keys_that_join_nothing_are_shown_from_both_sides(tmp_path):
    (table := tmp_path / "labels.csv").write_text("file,label\nother/c0.json,x\n")
    with pytest.raises(hk.LabelError, match=r"'scans/camera/c0.json', and the table 'other/c0.json'"):
        hk.fit("scans", labels=table, on="$file", **QUICK)


def test_a_folder_as_the_join_key(tmp_path):
    (table := tmp_path / "labels.csv").write_text("label,folder\nsees,camera\nprints,printer\n")
    assert hk.fit("scans", labels=table, on="$folder", **QUICK).classes == ["prints", "sees"]


def test_an_archive_and_a_linked_file_keep_their_own_folder(tmp_path):
    shutil.make_archive(tmp_path / "camera", "gztar", "scans/camera")
    (tmp_path / "printer").mkdir()
    (tmp_path / "printer/a.json").symlink_to(Path(NAMES[0]).absolute())
    labels = hk.load("m.hmil").outcomes([tmp_path / "camera.tar.gz", tmp_path / "printer"]).labels
    assert list(labels) == KINDS[:7]


@pytest.mark.parametrize("options", [{"target": "$file"}, {"target": "$folder", "group": "$file"}])
def test_a_model_holds_no_folder_of_the_machine(home, tmp_path, options):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/far.jsonl").write_text('{"port": 1}\n' * 6)
    saved = hk.fit(
        [home / "scans", tmp_path / "elsewhere"], task="classification", **options, **QUICK
    ).to_bytes()
    assert (b"far.jsonl" if options["target"] == "$file" else b"elsewhere") in saved
    assert b"private-name" not in saved
    assert tmp_path.name.encode() not in saved


def test_a_partition_is_no_folder_target(tmp_path):
    for kind in set(KINDS):
        shutil.copytree(f"scans/{kind}", tmp_path / f"kind={kind}")
    with pytest.raises(hk.LabelError, match="at 'kind': use that as the target"):
        hk.fit(tmp_path, "$folder", **QUICK)


@pytest.mark.parametrize(
    ("place", "options"),
    [("{y}/{host}.jsonl", {"target": "$folder"}), ("{host}/a.jsonl", {"target": "y", "group": "$folder"})],
)
def test_a_score_does_not_come_from_knowing_the_file(tmp_path, place, options):
    rng = random.Random(0)
    for host in range(80):
        y = rng.choice("ab")
        own = {"y": y} if "group" in options else {}
        events = [{"host": f"host {host}", "took": rng.random(), **own} for _ in range(15)]
        path = tmp_path / place.format(y=y, host=host)
        path.parent.mkdir(exist_ok=True)
        path.write_text("\n".join(map(json.dumps, events)))
    assert hk.fit(tmp_path, progress=False, **options).record["validation"]["score"] < 0.8
