"""The commands schema, train, evaluate and predict."""

import csv
import gzip
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

import hmilkit as hk
from hmilkit.report import save_page, schema_html

SMALL = ("--epochs", 8, "--width", 8, "--members", 1, "--quiet")
FRUIT = [
    {
        "id": n,
        "skin": ["smooth", "rough"][n % 2],
        "fruit": ["plum", "lychee"][n % 2],
        "grams": 10.5 + n % 2 * 30,
    }
    | {"tags": [["stone"], ["stone", "tropical"]][n % 2]}
    for n in range(64)
]


def write_lines(path, documents):
    path.write_text("".join(json.dumps(document) + "\n" for document in documents))
    return path


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_lines(tmp_path_factory.mktemp("data") / "fruit.jsonl", FRUIT)


@pytest.fixture(scope="module")
def models(data):
    paths = {target: data.with_name(f"{target}.hmil") for target in ("fruit", "grams", "tags")}
    for target, path in paths.items():
        hk.fit(data, target, epochs=15, width=16, learning_rate=0.02, members=1, progress=False).save(path)
    return paths


def test_schema(cli, data):
    printed = cli("schema", data).stdout
    assert "64 documents" in printed
    assert "skin: categorical" in printed
    summary = json.loads(cli("schema", data, "--json").stdout)
    assert summary["documents"] == 64
    assert {each["path"]: each["kinds"] for each in summary["paths"]}["tags[*]"] == {"string": 96}


def test_train_takes_its_options(cli, data, tmp_path):
    output = tmp_path / "model.hmil"
    result = cli(
        "train", data, "--target", "fruit", "--drop", "tags", "--leaf", "skin=ngram", "-o", output, *SMALL
    )
    assert result.returncode == 0
    extractor = hk.load(output).extractor
    assert ([leaf.name for leaf in extractor["skin"].leaves], extractor["tags"].used) == (["ngram"], False)


def test_a_model_remembers_how_to_read_and_to_label(cli, tmp_path):
    items = "".join(
        f"<i {'ok=' + chr(34) + 'no' + chr(34) if n % 2 else ''}><n>{n % 2}</n></i>" for n in range(8)
    )
    data, model = tmp_path / "items.xml", tmp_path / "model.hmil"
    data.write_text(f"<all><title>x</title>{items}</all>")
    cli("train", data, "--records", "i", "--target", "@ok", "--missing-label", "yes", "-o", model, *SMALL)
    assert json.loads(cli("evaluate", model, data, "--json").stdout)["documents"] == 8
    assert [set(entry["probabilities"]) for entry in lines(cli("predict", model, data).stdout)] == [
        {"no", "yes"}
    ] * 8


@pytest.mark.parametrize(("target", "score"), [("fruit", "accuracy"), ("grams", "r2"), ("tags", "micro_f1")])
def test_evaluate(cli, data, models, target, score):
    metrics = json.loads(cli("evaluate", models[target], data, "--json").stdout)
    assert metrics[score] > 0.9
    assert metrics["documents"] == 64
    assert cli("evaluate", models[target], data).stdout.split()[:2] == [score, f"{metrics[score]:.4f}"]


def test_predict_writes_a_line_for_each_document(cli, data, models):
    entries = lines(cli("predict", models["fruit"], data, "--keep", "id", "--keep", "$file").stdout)
    assert [(each["id"], each["$file"], each["prediction"]) for each in entries] == [
        (each["id"], str(data.resolve()), each["fruit"]) for each in FRUIT
    ]
    assert sum(entries[0]["probabilities"].values()) == pytest.approx(1)
    assert list(lines(cli("predict", models["grams"], data).stdout)[0]) == ["prediction"]
    assert lines(cli("predict", models["tags"], data).stdout)[1]["prediction"] == ["stone", "tropical"]


def test_drift_goes_to_standard_error(cli, jsonl, models):
    result = cli("predict", models["fruit"], jsonl([FRUIT[0] | {"\x1b[31m": 1}]))
    assert len(lines(result.stdout)) == 1
    assert "new paths: ['\\u001b[31m'] (1)" in result.stderr


def read_back(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    return (
        lines(path.read_text())
        if path.suffix == ".jsonl"
        else list(csv.DictReader(path.read_text().splitlines()))
    )


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
@pytest.mark.parametrize("target", ["fruit", "grams", "tags"])
def test_a_skipped_record_keeps_its_place_in_each_output(cli, models, tmp_path, suffix, target):
    data, output = tmp_path / "mixed.jsonl", tmp_path / f"out{suffix}"
    data.write_text(f"{json.dumps(FRUIT[0])}\n{{oops\n{json.dumps(FRUIT[1])}\n")
    result = cli("predict", models[target], data, "--on-error", "skip", "--keep", "id", "-o", output)
    assert (result.returncode, result.stdout) == (0, "")
    assert "skipped 1 bad record" in result.stderr
    first, skipped, last = read_back(output)
    assert (str(first["id"]), str(last["id"])) == ("0", "1")
    assert not skipped["prediction"]
    assert "line 2" in skipped["error"]
    if suffix == ".parquet":
        assert [first["prediction"], last["prediction"]] == hk.load(models[target]).predict(FRUIT[:2])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, None], [1, None]),
        ([1, 2.5], [1.0, 2.5]),
        ([True, False], [True, False]),
        ([1, "a"], ["1", "a"]),
        ([2**70, 1], [str(2**70), "1"]),
        ([[1], {"a": 2}], ["[1]", '{"a":2}']),
    ],
)
def test_a_kept_parquet_column_has_one_type(cli, jsonl, models, tmp_path, values, expected):
    cli(
        "predict",
        models["fruit"],
        jsonl([{"id": v} for v in values]),
        "--keep",
        "id",
        "-o",
        tmp_path / "out.parquet",
    )
    assert repr([row["id"] for row in read_back(tmp_path / "out.parquet")]) == repr(expected)


def test_kept_text_stays_text(cli, jsonl, models, tmp_path):
    values = ["=1+1", " @SUM(A1)", "-2", -2, "\x1b]0;title\x07\x9b2J\x7f"]
    arguments = "predict", models["fruit"], jsonl([{"id": value} for value in values]), "--keep", "id"
    printed = cli(*arguments).stdout
    assert printed.replace("\n", "").isprintable()
    assert [entry["id"] for entry in lines(printed)] == values
    cli(*arguments, "-o", tmp_path / "out.csv")
    assert [row["id"] for row in read_back(tmp_path / "out.csv")][:4] == ["'=1+1", "' @SUM(A1)", "'-2", "-2"]


MISTAKES = [
    ("train {gone} --target fruit", "gone.jsonl: no such file"),
    ("train {broken} --target fruit", "broken.jsonl, line 2"),
    ("train {data} --target friut", "'friut' matches no path; closest: fruit"),
    ("train {one} --target fruit", "only one class"),
    ("train {empty} --target fruit", "no documents"),
    ("train {data}", "no labels"),
    ("predict {model} {gone}", "gone.jsonl: no such file"),
    ("predict {model} {broken}", "broken.jsonl, line 2"),
    ("predict {model} {empty}", "no documents"),
    ("predict {model} {data} --keep di", "'di' matches no path"),
    ("predict {cut} {data}", "cut.hmil is damaged"),
    ("predict {flipped} {data}", "flipped.hmil is damaged"),
    ("predict {data} {data}", "is not a hmilkit-model file"),
]


@pytest.mark.parametrize(("command", "cause"), MISTAKES)
def test_a_mistake_gets_a_short_error_and_leaves_the_output(cli, data, models, tmp_path, command, cause):
    model = models["fruit"].read_bytes()
    contents = {
        "broken.jsonl": b'{"fruit": "plum"}\n{"fruit" 1}\n',
        "one.jsonl": b'{"fruit": "plum", "n": 1}\n{"fruit": "plum", "n": 2}\n',
        "empty.jsonl": b"",
        "cut.hmil": model[:-9],
        "flipped.hmil": model[:-1] + bytes([model[-1] ^ 1]),
        "output.txt": model if command.startswith("train") else b"precious",
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    files = {name.partition(".")[0]: tmp_path / name for name in [*contents, "gone.jsonl"]}
    arguments = [word.format(data=data, model=models["fruit"], **files) for word in command.split()]
    result = cli(*arguments, "-o", files["output"])
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr.splitlines()[-1]
    assert len(result.stderr) < 600
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == contents


@pytest.fixture
def inputs(models, tmp_path, monkeypatch):
    """A working folder with every kind of input, and a function that reads all of it."""
    monkeypatch.chdir(tmp_path)
    for folder in ("in/deep", "bare", "links"):
        Path(folder).mkdir(parents=True)
    for name in ("a.jsonl", "b.jsonl", "in/deep/a.jsonl", "bare/part"):
        write_lines(Path(name), FRUIT)
    Path("links/a.jsonl").symlink_to("../a.jsonl")
    Path("hard.jsonl").hardlink_to("a.jsonl")
    pq.write_table(pa.Table.from_pylist(FRUIT), "rows.parquet")
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write("a.jsonl")
    Path("labels.csv").write_text("id,label\n" + "".join(f"{row['id']},{row['fruit']}\n" for row in FRUIT))
    Path("fit.toml").write_text('labels = "labels.csv"\non = "id"\nvalidation = "b.jsonl"\nepochs = 1\n')
    Path("types.desc").write_bytes(FileDescriptorSet(file=[{"name": "a.proto"}]).SerializeToString())
    for name in ("m.hmil", "other.hmil"):
        shutil.copy(models["fruit"], name)
    return lambda: {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "predict m.hmil in/deep/a.jsonl -o in/deep/a.jsonl",
        "predict m.hmil in -o in/deep/a.jsonl",
        "predict m.hmil in/**/*.jsonl -o in/deep/a.jsonl",
        "predict m.hmil in/deep/[a].jsonl -o in/deep/a.jsonl",
        "predict m.hmil file://{here}/a.jsonl -o a.jsonl",
        "predict m.hmil simplecache::file://{here}/in -o in/deep/a.jsonl",
        "predict m.hmil zip://*.jsonl::a.zip -o a.zip",
        "predict m.hmil bare -o bare/part",
        "predict m.hmil links -o a.jsonl",
        "predict m.hmil a.jsonl -o links/a.jsonl",
        "predict m.hmil a.jsonl -o hard.jsonl",
        "predict m.hmil - -o a.jsonl",
        "predict m.hmil a.jsonl --descriptor types.desc -o types.desc",
        "predict m.hmil a.jsonl -o m.hmil",
        "predict m.hmil a.jsonl -o other.hmil",
        "embed m.hmil file://{here}/rows.parquet -o rows.parquet",
        "evaluate m.hmil a.jsonl --html b.jsonl",
        "evaluate m.hmil a.jsonl --labels labels.csv --on id --html labels.csv",
        "schema --html a.jsonl b.jsonl",
        "export m.hmil -o other.hmil",
        "export m.hmil -o a.jsonl",
        "train a.jsonl --config fit.toml -o labels.csv",
        "train a.jsonl --config fit.toml -o b.jsonl",
        "train a.jsonl --config fit.toml -o fit.toml",
        "train --target fruit -o a.jsonl b.jsonl",
    ],
)
def test_an_output_replaces_no_input_and_no_other_kind_of_file(cli, inputs, tmp_path, monkeypatch, command):
    before = inputs()
    with open("a.jsonl") as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        result = cli(*(word.format(here=tmp_path) for word in command.split()))
    assert inputs() == before
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("error: cannot write")  # and nothing came before, such as progress


def test_results_are_not_appended_to_an_input(cli, inputs, monkeypatch):
    before = inputs()
    with open("a.jsonl", "a") as stdout, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        result = cli("predict", "m.hmil", "a.jsonl")
    assert inputs() == before
    assert "standard output: it is one of the inputs" in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        "predict m.hmil in -o in/results.txt",
        "schema in --html in/page.html",
        "evaluate m.hmil in --html in/page.html",
        "train in --target fruit --epochs 1 --members 1 -o in/new.hmil",
    ],
)
def test_an_output_replaces_an_empty_file_and_an_earlier_output(cli, inputs, command):
    output = Path(command.split()[-1])
    output.touch()
    assert [cli(*command.split()).returncode for _ in range(2)] == [0, 0]
    assert output.stat().st_size


def test_python_spares_inputs_and_other_kinds_of_file(inputs):
    model = hk.load("m.hmil")
    schema = hk.infer_schema(FRUIT)
    for _ in range(2):
        schema.save("schema.json")
        model.extractor.save("extractor.json")
    Path("empty.jsonl").touch()
    misnamed = shutil.copy("labels.csv", "labels.hmil")
    before = inputs()
    for write in (
        lambda: hk.fit("a.jsonl", "fruit", output="a.jsonl"),
        lambda: hk.fit(FRUIT, "fruit", output="a.jsonl"),
        lambda: hk.fit(hk.read(["a.jsonl", "empty.jsonl"]), "fruit", output="empty.jsonl"),
        lambda: hk.fit(FRUIT, labels=misnamed, on="id", output=misnamed),
        lambda: hk.fit(FRUIT, "fruit", validation=misnamed, output=misnamed),
        lambda: model.save("a.jsonl"),
        lambda: model.export_onnx("m.hmil"),
        lambda: schema.save("a.jsonl"),
        lambda: schema.save("extractor.json"),
        lambda: model.extractor.save("schema.json"),
        lambda: save_page("a.jsonl", schema_html(schema)),
    ):
        with pytest.raises(hk.HmilkitError, match="cannot write"):
            write()
    assert inputs() == before


def test_a_checkpoint_replaces_no_other_file(inputs):
    path = write_lines(Path("new.hmil.checkpoint"), FRUIT)
    with pytest.raises(hk.HmilkitError, match=r"cannot write new\.hmil\.checkpoint"):
        hk.fit(path, "fruit", output="new.hmil", epochs=1, members=1, progress=False)
    assert lines(path.read_text()) == FRUIT


@pytest.fixture
def damaged(tmp_path):
    """A folder in which an archive that lacks its end comes before a whole file."""
    folder = tmp_path / "damaged"
    folder.mkdir()
    whole = write_lines(folder / "b.jsonl", FRUIT)
    (folder / "a.jsonl.gz").write_bytes(gzip.compress(whole.read_bytes())[:-20])
    return folder


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_unread_rest_fails_after_the_results_are_written(
    cli, models, damaged, tmp_path, monkeypatch, jobs
):
    monkeypatch.chdir(damaged)
    output = tmp_path / "out.jsonl"
    options = "--on-error", "skip", "--keep", "$file", "--jobs", jobs, "-o", output
    result = cli("predict", models["fruit"], damaged, *options)
    assert result.returncode == 3
    assert "left the rest of 1 file unread" in result.stderr
    assert "a.jsonl.gz, line" in result.stderr.splitlines()[-1]
    files = [entry.get("$file") for entry in lines(output.read_text())]
    assert files == ["a.jsonl.gz"] * max(len(files) - 65, 40) + [None] + ["b.jsonl"] * 64


@pytest.mark.parametrize(
    "command",
    [
        "schema {data}",
        "evaluate {model} {data}",
        "explain {model} {data} --limit 1",
        "embed {model} {data} -o {folder}/out.npy",
        "train {data} --target fruit --epochs 1 --members 1 --cache {folder}/cache -o {folder}/out.hmil",
    ],
)
def test_each_command_fails_each_time_on_an_unread_rest(cli, models, damaged, tmp_path, command):
    words = [word.format(model=models["fruit"], data=damaged, folder=tmp_path) for word in command.split()]
    for _ in range(2):
        result = cli(*words, "--on-error", "skip")
        assert result.returncode == 3
        assert result.stdout


def test_help_and_schemas_load_no_torch(data):
    program = f"""
import contextlib, sys
import hmilkit, hmilkit.cli
for arguments in (["--help"], ["train", "--help"], ["schema", {str(data)!r}]):
    sys.argv[1:] = arguments
    with contextlib.suppress(SystemExit):
        hmilkit.cli.main()
sys.exit("torch" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert "predict" in result.stdout
    assert "64 documents" in result.stdout
