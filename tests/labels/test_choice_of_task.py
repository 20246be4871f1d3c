"""The task that `fit` chooses, and the labels that `evaluate` then reads, on generated documents."""

import json
import random

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.errors import LabelError
from hmilkit.labels.detection import LabelTally
from hmilkit.labels.task import Task


def fit(source, target="y", **options):
    return hk.fit(source, target, **{"epochs": 1, "width": 4, "members": 1, "progress": False} | options)


def labelled(labels):
    return [{"colour": "rgb"[n % 3], "y": label} for n, label in enumerate(labels)]


def generated(make, count=600):
    rng = random.Random(0)
    return [{"noise": rng.random(), "colour": rng.choice("rgb")} | make(rng) for _ in range(count)]


def by_tag(rng, first=0, step=1):
    number = rng.randrange(25)
    return {"tags": [f"t{number if rng.random() < 0.8 else rng.randrange(25)}"], "y": first + step * number}


def by_word(rng):
    number = rng.randrange(25)
    return {"text": f"report {rng.random()} on topic{number} by desk {rng.randrange(99)}", "y": number + 1}


def by_cluster(rng):
    number = rng.randrange(30)
    centre = random.Random(number)
    return {"point": [centre.gauss(0, 1) + rng.gauss(0, 0.5) for _ in range(8)], "y": str(number)}


def measured(draw):
    def make(rng):
        number = draw(rng)
        return {"reading": number + rng.gauss(0, 8), "y": number}

    return make


def by_size(rng):
    items = rng.choices("ab", k=rng.randrange(1, 30))
    return {"items": items, "y": len(items)}


@pytest.mark.parametrize("make", [by_tag, by_word, by_cluster])
def test_many_integers_without_an_order_are_class_ids(make):
    documents = generated(make)
    model = fit(documents)
    assert model.task == "classification"
    assert set(model.classes) == {document["y"] for document in documents}


def test_class_ids_are_told_in_a_sorted_file_that_is_kept_on_disk():
    documents = sorted(generated(by_tag, 2000), key=lambda document: document["y"])
    numbered = [document | {"id": row} for row, document in enumerate(documents)]
    assert fit(numbered, memory_mb=0.05).classes == list(range(25))


@pytest.mark.parametrize(
    "make",
    [
        measured(lambda rng: rng.randrange(25)),
        measured(lambda rng: rng.randrange(101)),
        measured(lambda rng: 50 * rng.randrange(2, 40) - 1),
        by_size,
        lambda rng: dict.fromkeys(["level", "y"], rng.randrange(30)),
        lambda rng: {"y": rng.randrange(18, 80)},
        lambda rng: {"y": rng.randrange(1990, 2020)},
        lambda rng: {"y": int(rng.expovariate(1 / 6))},
    ],
)
def test_integer_quantities_need_no_flag(make):
    assert fit(generated(make)).task == "regression"


@pytest.mark.parametrize("make", [lambda rng: {"y": rng.randrange(25)}, lambda rng: by_tag(rng, 1000, 7)])
def test_integers_that_could_be_either_are_asked_about(make):
    documents = generated(make)
    with pytest.raises(LabelError, match=r"25 integers .* --task classification or --task regression"):
        fit(documents)
    assert len(fit(documents, task="classification").classes) == 25


NUMBERS = [980.5 + 7 * n for n in range(30)]


def continental(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize("task", [None, "regression"])
@pytest.mark.parametrize("gap", ["n/a", "-", []])
@pytest.mark.parametrize(
    "spell", [float, "${:,.2f}".format, "{} kg".format, "{}%".format, lambda n: f"{continental(n)}\xa0€"]
)
def test_written_numbers_with_a_gap_are_a_regression(spell, gap, task, tmp_path):
    documents = labelled([*map(spell, NUMBERS), gap])
    fit(documents, task=task).save(tmp_path / "model.hmil")
    model = hk.load(tmp_path / "model.hmil")
    outcomes = model.outcomes(documents)
    assert (model.task, outcomes.labels, outcomes.unlabelled) == ("regression", NUMBERS, 1)
    assert min(NUMBERS) < model.predict({"colour": "r"})[0] < max(NUMBERS)


def test_one_currency_sign_and_one_gap_in_a_table(tmp_path):
    documents = [{"id": n, "colour": "rgb"[n % 3]} for n in range(4)]
    (tmp_path / "labels.csv").write_text("id;price\n0;1.250,5\n1;n/a\n2;-€2,5\n3;7\n")
    model = fit(documents, None, labels=tmp_path / "labels.csv", on="id")
    assert model.outcomes(documents, labels=tmp_path / "labels.csv").labels == [1250.5, -2.5, 7]


def test_evaluate_keeps_the_decimal_mark_of_training():
    model = fit(labelled(["1,5 €", "2,25 €"]))
    assert model.outcomes(labelled(["1,250 €", "2.000 €", "3 $", 4.5])).labels == [1.25, 2000, 4.5]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=2, unique=True),
    st.sampled_from(["{:,.2f}".format, "{:.2f}".format, continental]),
    st.sampled_from(["{}", "${}", "{} €", "{}%"]),
)
def test_any_column_of_amounts_reads_as_its_numbers(cents, spell, frame):
    numbers = [0.25, *(own / 100 for own in cents)]
    labels = [frame.format(spell(number)) for number in numbers]
    tally = LabelTally()
    tally.add(labels)
    assert tally.task(None, "y").encode(labels).tolist() == numbers


@pytest.mark.parametrize(
    ("labels", "classes", "unlabelled"),
    [
        (["a", "b", "a", []], ["a", "b"], 1),
        (["a", "b", "a", ["b"]], ["a", "b"], 0),
        ([True, "True", "FALSE", False, "true"], [False, True], 0),
        ([True, 1, 0, False, "n/a"], [False, True], 1),
        ([0, 1, "1.0", "N/A"], [0, 1], 1),
        (["tea ", "tea ", "tea", "ice\xa0 cream", "ice cream"], ["ice cream", "tea"], 0),
        (["caf\xe9", "caf\xe9", "cafe\u0301", "tea"], ["caf\xe9", "tea"], 0),
        (["yes", "yes", "Yes", "no", "no", "NO"], ["no", "yes"], 0),
        (["EU", "NA", "#N/A", "#REF!"], ["EU", "NA"], 2),
    ],
)
def test_spellings_of_one_class_and_of_none(labels, classes, unlabelled):
    model = fit(labelled(labels))
    assert (model.task, repr(model.classes)) == ("classification", repr(classes))
    outcomes = model.outcomes(labelled(labels))
    assert outcomes.unlabelled == unlabelled
    assert outcomes.task.encode(outcomes.labels).min() == 0


@pytest.mark.parametrize(
    "labels",
    [["720p", "1080p"], ["v1.2", "v1.3"], [f"{row}{seat}" for row in range(1, 7) for seat in "ABCD"]],
)
def test_names_with_digits_stay_classes(labels):
    assert fit(labelled(labels * 2)).classes == sorted(labels)


def test_spellings_of_one_tag_count_once():
    model = fit(labelled([["red", "blue"], ["Red ", "red"], []]))
    assert model.classes == ["blue", "red"]
    outcomes = model.outcomes(labelled([["Red ", "red"]]))
    outcomes.outputs[:] = [0, 1]
    assert outcomes.metrics()["micro_f1"] == 1


@pytest.mark.parametrize(
    ("labels", "message", "task", "classes"),
    [
        (["Mb", "MB", "kB"], "differ only in case, such as 'Mb' and 'MB'", "classification", 3),
        (["a", "b", [], []], "2 empty lists: say --task multilabel", "multilabel", 2),
        (["$1.50", "€2.50", "$3.50"], "different units", "regression", 0),
        (["1,250", "2,500"], "decimal comma or a thousands separator", "classification", 2),
        (["1,5", "2.5"], "different decimal marks", "classification", 2),
        ([f"about {n}" for n in range(30)], "a value of their own", "classification", 30),
    ],
)
def test_labels_that_do_not_tell_are_asked_about(labels, message, task, classes):
    with pytest.raises(LabelError, match=message):
        fit(labelled(labels))
    assert len(fit(labelled(labels), task=task).classes) == classes


def test_stored_classes_that_are_spelled_nearly_alike_stay_apart():
    classes = [True, "Tea", "True", "tea", "tea "]
    task = Task(kind="classification", classes=classes, threshold=0.5, spread=0.0)
    assert task.encode([*classes, "TEA"]).tolist() == [0, 1, 2, 3, 4, -1]


@pytest.mark.parametrize("orient", ["list", "dict", "index", "split"])
def test_a_table_stored_by_column_is_refused(orient, tmp_path):
    frame = pd.DataFrame(labelled(["a", "b", "c", "a"] * 5))
    (tmp_path / "table.json").write_text(json.dumps(frame.to_dict(orient)))
    with pytest.raises(LabelError, match=r'holds one document: write its rows.*orient="records"'):
        fit(tmp_path / "table.json", output=tmp_path / "model.hmil")
    assert not (tmp_path / "model.hmil").exists()


def test_one_labelled_document_makes_no_model():
    with pytest.raises(LabelError, match="only one document has a label"):
        fit([{"x": [1, 2, 3], "y": ["a", "b"]}, {"x": [4]}])
