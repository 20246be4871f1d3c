"""The commands schema, train, evaluate and predict."""

import csv
import json
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

import hmilkit as hk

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
        (each["id"], "fruit.jsonl", each["fruit"]) for each in FRUIT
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
        "output.txt": b"precious",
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


@pytest.mark.parametrize("source", ["in/deep/a.jsonl", "in", "in/**/*.jsonl", "in/deep/[a].jsonl"])
def test_an_input_is_never_overwritten(cli, models, tmp_path, source):
    (tmp_path / "in/deep").mkdir(parents=True)
    path = write_lines(tmp_path / "in/deep/a.jsonl", FRUIT[:2])
    assert "it is one of the inputs" in cli("predict", models["fruit"], tmp_path / source, "-o", path).stderr
    assert lines(path.read_text()) == FRUIT[:2]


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
