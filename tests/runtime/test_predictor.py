import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

import hmilkit as hk
from hmilkit.batch import sizes
from hmilkit.errors import ModelFileError
from hmilkit.explain import explain, explanations, importance
from hmilkit.runtime import Predictor, pieces
from tests.export.served import LABELS, apiaries, served

DOCUMENTS = list(apiaries(60, seed=1))
EMPTY_BAGS = [{"hives": []}, {"hives": [{"frames": []}]}, {"hives": [{"frames": [-4, -1]}, {"frames": []}]}]
SHAPES = {
    "many": DOCUMENTS,
    "all fields missing": [{}, {}],
    "empty bags": EMPTY_BAGS,
    "empty text": [{"note": ""}, {"note": " ,"}, {"note": "a\0b"}],
    "one huge bag": [{"hives": [{"frames": [n / 999 for n in range(20_000)]}]}, *DOCUMENTS[:3]],
    "long text": [{"note": "lime w7 heather żółć " * 3_000}, {"note": "rape"}],
    "extreme numbers": [{"hives": [{"count": 1e300, "frames": [1e308, -1e308, float("nan"), 2**80]}]}],
}


@pytest.fixture
def model():
    return served()[0]


@pytest.fixture
def path():
    return served()[1]


@pytest.fixture
def predictor(path):
    return Predictor(path, threads=1)


def assert_close(actual, expected):
    assert np.isfinite(actual).all()
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, strict=True)


@pytest.mark.parametrize("shape", SHAPES)
def test_results_match_torch_together_and_alone(model, predictor, shape):
    documents = SHAPES[shape]
    assert_close(predictor.predict_proba(documents), model.predict_proba(documents))
    expected = model.embed(documents)
    assert_close(predictor.embed(documents), expected)
    assert_close(np.concatenate([predictor.embed([each]) for each in documents]), expected)


def test_no_documents_give_no_rows(predictor):
    assert predictor.predict([]) == []
    assert predictor.predict_proba([]).shape == (0, 2)


def test_predictions_keep_the_labels_exactly(model, predictor):
    assert predictor.classes == LABELS
    assert predictor.predict(DOCUMENTS) == model.predict(DOCUMENTS)


def test_the_number_of_equal_items_is_visible(predictor):
    one, two, many = predictor.embed([{"flowers": ["lime"] * count} for count in (1, 2, 9)])
    assert min(np.abs(one - two).max(), np.abs(two - many).max()) > 1e-3


@pytest.mark.parametrize("most", [3, 40, 300])
def test_a_batch_run_in_pieces_gives_the_same_results(predictor, monkeypatch, most):
    frames = [n / 7 - 9 for n in range(200)]
    hives = [{"count": n % 4, "frames": frames[n : n + n % 3]} for n in range(120)]
    hives += [{"frames": frames}, {"frames": frames}, {"count": 2, "frames": frames[:150]}]
    documents = [DOCUMENTS[0], {"hives": hives, "flowers": ["lime", "x"] * 99}, {}, {"hives": hives[-2:]}]
    whole = predictor.embed(documents)
    monkeypatch.setattr(sizes, "MOST", most * sizes.ROW)
    monkeypatch.setattr(pieces, "_PIECE", most * sizes.ROW // 2)
    rows, run = [], onnxruntime.InferenceSession.run

    def counting(session, outputs, feed):
        rows.append(sum(len(array) for name, array in feed.items() if name.endswith(".cells")))
        return run(session, outputs, feed)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", counting)
    assert_close(predictor.embed(documents), whole)
    assert len(rows) > 1
    assert max(rows) <= most + 5


def test_hashes_become_table_rows_inside_the_bounded_tiles(path):
    """Otherwise the main graph finds the owner of each n-gram, and long text takes gigabytes."""
    assert "ScatterElements" not in {node.op_type for node in onnx.load(path).graph.node}


def test_threads_share_one_predictor(predictor):
    expected = [predictor.predict_proba([each]) for each in DOCUMENTS]
    once = predictor.drift.to_json()
    predictor.drift.reset()
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda each: predictor.predict_proba([each]), DOCUMENTS * 10))
    np.testing.assert_array_equal(results, expected * 10)
    assert predictor.drift.documents == 600
    assert predictor.drift.unseen == {name: 10 * count for name, count in once["unseen"].items()} != {}


def test_drift_is_counted_by_path(predictor):
    usual = {"keeper": "k", "note": "lime", "breed": "carnica"}
    changes = [{"breed": "iberiensis"}, {"breed": None}, {"breed": ["a", "b"]}, {"queen": {"age": 2}}]
    documents = [usual | change for change in [*changes, {"hives": [{"count": 1, "frames": ["full"]}]}]]
    vectors = predictor.embed(documents)
    assert np.abs(vectors[0] - vectors[1]).max() > 1e-3
    drift = predictor.drift
    assert (drift.documents, drift.new_paths, drift.missing) == (5, {"queen": 1}, {"breed": 1})
    assert drift.wrong_kinds == {"breed": 1, "hives[*].frames[*]": 1}
    assert drift.unseen["breed"] == 1


def test_drift_keeps_a_bounded_number_of_new_paths(predictor):
    predictor.predict({f"key{number}": 1} for number in range(3_000))
    assert len(predictor.drift.new_paths) <= 1_001
    assert sum(predictor.drift.new_paths.values()) == 3_000


def test_the_command_prints_drift_apart_from_results(cli, jsonl, path):
    result = cli("predict", path, jsonl([{"queen": 1}]))
    assert json.loads(result.stdout)["prediction"] in LABELS
    assert "new paths: queen (1)" in result.stderr


def test_providers_and_options_reach_onnxruntime(path):
    options = onnxruntime.SessionOptions()
    options.logid = "mine"
    session = Predictor(path, threads=3, providers=[("CPUExecutionProvider", {})], options=options).session
    assert (session.get_session_options().logid, session.get_session_options().intra_op_num_threads) == (
        "mine",
        3,
    )
    with pytest.raises(hk.HmilkitError, match=r"no provider 'Abacus'.*CPUExecutionProvider"):
        Predictor(path, providers=["Abacus"])
    with pytest.raises(hk.HmilkitError, match="threads must be"):
        Predictor(path, threads=-1)


@pytest.mark.parametrize("raises", [False, True])
def test_a_provider_that_fails_to_start_is_an_error(path, monkeypatch, raises):
    """This build lists CUDA as installed, and then falls back to the CPU or raises, as real ones do."""
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("CUDA may really start here")
    providers = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    start = onnxruntime.InferenceSession

    def session(content, options, asked, **settings):
        if raises and asked == providers:
            raise RuntimeError("no driver")
        return start(content, options, ["CPUExecutionProvider"], **settings)

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: providers)
    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    with pytest.raises(hk.HmilkitError, match=r"^onnxruntime could not start CUDAExecutionProvider"):
        Predictor(path, providers=providers)


USES = {
    "predict": Predictor.predict,
    "predict_proba": Predictor.predict_proba,
    "evaluate": Predictor.evaluate,
    "outcomes": Predictor.outcomes,
    "embed": Predictor.embed,
    "read": Predictor.read,
    "stream": lambda *arguments: list(Predictor.stream(*arguments)),
    "explain": explain,
    "explanations": lambda *arguments: list(explanations(*arguments)),
    "importance": importance,
}


@pytest.mark.parametrize("use", USES)
def test_a_str_is_never_a_place(predictor, jsonl, use):
    file = jsonl(DOCUMENTS[:1])
    name = str(file)
    names = [name, f"{file.parent}/*.jsonl", f"file://{name}", f"{name}.absent", np.str_(name)]
    collections = [[name], (name,), {name}, iter([name]), {name: 1}.keys(), [b"{}", name], [file, name]]
    for body in [*names, *collections]:
        with pytest.raises(hk.ReadError, match=r"never opens a str.*pathlib\.Path or hk\.read"):
            USES[use](predictor, body)


def test_labels_and_descriptors_are_not_named_by_a_str_either(predictor, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text("keeper,grade\n" + "".join(f"{each['keeper']},{each['grade']}\n" for each in DOCUMENTS))
    assert predictor.evaluate(DOCUMENTS, labels=labels, on="keeper") == predictor.evaluate(DOCUMENTS)
    with pytest.raises(hk.ReadError, match="never opens a str"):
        predictor.evaluate(DOCUMENTS, labels=str(labels), on="keeper")
    with pytest.raises(hk.ReadError, match="never opens a str"):
        predictor.predict(DOCUMENTS, descriptor=str(labels))


def test_paths_and_read_name_places_and_get_the_remembered_options(path, tmp_path, jsonl):
    predictor = Predictor(rewritten(path, tmp_path / "m.onnx", {"reading": {"records": "data"}}))
    file = jsonl([{"data": DOCUMENTS}])
    expected = predictor.predict_proba(DOCUMENTS)
    for source in (file, [file], tmp_path / "*.jsonl", hk.read(str(file)), hk.read(f"file://{file}")):
        assert_close(predictor.predict_proba(source), expected)
    documents = hk.read([file, b"{oops"], format="json", on_error="skip")
    assert len(predictor.predict(documents)) == 61
    assert documents.skipped.count == 1


def test_commands_take_names_globs_and_urls(cli, jsonl, path, tmp_path):
    file = jsonl(DOCUMENTS[:2])
    labels = tmp_path / "labels.csv"
    labels.write_text(f"keeper,grade\n{DOCUMENTS[0]['keeper']},7\n")
    data = file, tmp_path / "*.jsonl", f"file://{file}"
    assert len(cli("predict", path, *data).stdout.splitlines()) == 6
    assert "6 vectors" in cli("embed", path, *data, "-o", tmp_path / "out.npy").stdout
    assert "Document 0" in cli("explain", path, *data, "--limit", 1).stdout
    scored = cli("evaluate", path, *data, "--labels", labels, "--on", "keeper", "--json")
    assert json.loads(scored.stdout)["documents"] == 3


def test_an_export_is_known_as_one_when_it_would_be_replaced(model, path, tmp_path):
    earlier = tmp_path / "earlier"
    earlier.write_bytes(path.read_bytes())
    with pytest.raises(hk.HmilkitError, match="is a hmilkit-onnx file"):
        model.save(earlier)


def test_a_pickled_predictor_needs_no_file(path, tmp_path):
    copy = tmp_path / "copy.onnx"
    copy.write_bytes(path.read_bytes())
    predictor = Predictor(copy)
    copy.unlink()
    assert_close(pickle.loads(pickle.dumps(predictor)).embed(DOCUMENTS), predictor.embed(DOCUMENTS))


@pytest.fixture(params=["hmil", "onnx"])
def stored(request, tmp_path):
    """A model file that may be spoiled, and the function that opens it."""
    model, path = served()
    own = tmp_path / f"model.{request.param}"
    if request.param == "hmil":
        model.save(own)
        return own, hk.load
    own.write_bytes(path.read_bytes())
    return own, Predictor


def test_a_damaged_file_is_refused_in_one_line(stored, capfd):
    path, load = stored
    whole = path.read_bytes()
    places = [len(whole) * tenth // 10 + 1 for tenth in range(10)] + [whole.index(b"buckfast")]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for content in [b"", b"{}", whole[: len(whole) // 2], whole[:-1], *flipped]:
        path.write_bytes(content)
        with pytest.raises(ModelFileError, match=f"^[^\n]*{path.name} is damaged[^\n]*$"):
            load(path)
    assert capfd.readouterr() == ("", "")
    with pytest.raises(ModelFileError, match="no such file"):
        load(path.with_stem("absent"))


def test_a_file_holds_no_documents_counts_or_lone_values(stored):
    content = stored[0].read_bytes()
    assert b"buckfast" in content
    assert [each for each in (b"quux", b"lonebreed", b"lonekey", b"/hmilkit/") if each in content] == []
    frames = [frame for each in apiaries(300) for hive in each["hives"] for frame in hive["frames"]]
    assert not any(f"{frame:.9f}"[:-1].encode() in content for frame in frames)
    assert not any(np.float64(frame).tobytes() in content for frame in frames)
    assert b"counts" not in content


def rewritten(path, target, change):
    model = onnx.load(path)
    manifest = json.loads(model.metadata_props[0].value)
    del model.metadata_props[:]
    if change is not None:
        model.metadata_props.add(key="hmilkit", value=json.dumps(manifest | change))
    onnx.save(model, target)
    return target


def test_other_files_and_later_versions_are_named(path, tmp_path):
    target = tmp_path / "other.onnx"
    with pytest.raises(ModelFileError, match="no hmilkit manifest"):
        Predictor(rewritten(path, target, None))
    with pytest.raises(ModelFileError, match=r"version 99.*upgrade"):
        Predictor(rewritten(path, target, {"version": 99}))
    edited = Predictor(rewritten(path, target, {"outputs": ["probabilities"], "added": "later"}))
    assert len(edited.predict(DOCUMENTS)) == 60
    with pytest.raises(hk.HmilkitError, match="--embedding"):
        edited.embed(DOCUMENTS)


def test_the_file_is_standard_onnx(path):
    model = onnx.load(path)
    onnx.checker.check_model(model)
    assert [(each.domain, each.version) for each in model.opset_import] == [("", 18)]
    assert [entry.key for entry in model.metadata_props] == ["hmilkit", "hmilkit_crc32"]
    assert b"ScatterND" not in path.read_bytes()
