import numpy as np
import pytest

import hmilkit as hk
from hmilkit.labels.metrics import Outcomes
from hmilkit.labels.task import Task
from hmilkit.report import evaluation_html

HOSTILE = "<script>alert(1)</script>"


def table(page, name):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.locator(f"#{name} tbody tr").evaluate_all(cells)


def titles(page):
    return page.locator("figure h2").all_inner_texts()


def test_classes_get_a_confusion_matrix_and_calibration(show):
    outputs = np.array([[0.75, 0.25]] * 3 + [[0.05, 0.95]] * 2)
    labels = ["a", "a", HOSTILE, HOSTILE, "new"]
    page = show(evaluation_html(Outcomes(Task("classification", ["a", HOSTILE]), labels, outputs)))
    matrix = table(page, "confusion")
    assert [row[1:] for row in matrix] == [["2", ""], ["1", "1"], ["", "1"]]
    assert table(page, "classes") == [["a", "2", "0.667", "1.000", "0.800"], [HOSTILE, "2", *["0.500"] * 3]]
    assert "calibration error 0.230" in page.locator("figcaption").inner_text()
    assert page.locator("script").count() == 0


def test_many_classes_fold_into_one_row_and_lose_no_document(show):
    outputs = np.eye(300)[np.arange(600) % 300]
    page = show(
        evaluation_html(Outcomes(Task("classification", list(range(300))), [*range(300)] * 2, outputs))
    )
    matrix = table(page, "confusion")
    assert (len(matrix), matrix[-1][0]) == (25, "(276 others)")
    assert sum(int(cell or 0) for row in matrix for cell in row[1:]) == 600


def test_several_labels_use_the_threshold(show):
    outputs = np.array([[0.35, 0.1], [0.9, 0.2]])
    page = show(evaluation_html(Outcomes(Task("multilabel", ["a", "b"], 0.3), [("a", "b"), ()], outputs)))
    assert table(page, "classes") == [
        ["a", "1", "0.500", "1.000", "0.667"],
        ["b", "1", "undefined", "0.000", "0.000"],
    ]


@pytest.mark.parametrize("labels", [[5.0], [0.0, 0.0], [1e20, 1e20], list(np.geomspace(1e-3, 1e12, 5000))])
def test_values_get_residuals(show, labels):
    page = show(evaluation_html(Outcomes(Task("regression"), labels, np.array(labels)[:, None] * 0.9)))
    assert titles(page) == ["Label against prediction", "Residuals", "Spread of residuals"]
    assert page.locator("figure").first.locator("circle").count() == min(len(labels), 2000)


def test_the_command_adds_the_training_curve(show, cli, jsonl, tmp_path):
    data = jsonl({"x": number % 2, "n": number, "label": "ab"[number % 2]} for number in range(200))
    hk.fit(data, "label", epochs=3, progress=False).save(tmp_path / "m.hmil")
    assert "accuracy" in cli("evaluate", tmp_path / "m.hmil", data, "--html", tmp_path / "e.html").stdout
    page = show((tmp_path / "e.html").read_text("utf-8"))
    assert titles(page) == ["Calibration", "Training curve", "Validation score"]
    assert page.locator("g.Training circle").count() == 3
    assert "one of the inputs" in cli("evaluate", tmp_path / "m.hmil", data, "--html", data).stderr
