import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pytest

from tests.export.served import apiaries, served

SERVICE = [sys.executable, Path(__file__).parents[2] / "examples" / "service.py"]
JSON = {"Content-Type": "application/json; charset=utf-8"}
DOCUMENTS = list(apiaries(20, seed=3))


@pytest.fixture(scope="module")
def ask():
    """Sends a request to a running service, and returns the status and the answer."""
    command = [*SERVICE, served()[1], "--port", "0", "--max-bytes", "100000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            address = process.stdout.readline().strip().removeprefix("serving on http://")
            assert address.startswith("127.0.0.1:")

            def request(body=None, method="POST", path="/predict", headers=JSON):
                with closing(HTTPConnection(address, timeout=60)) as connection:
                    connection.request(method, path, body, headers)
                    response = connection.getresponse()
                    return response.status, json.load(response)

            yield request
        finally:
            process.terminate()


def test_one_document_or_many_are_scored_as_by_the_model(ask):
    model = served()[0]
    status, together = ask(json.dumps(DOCUMENTS))
    assert status == 200
    with ThreadPoolExecutor(8) as pool:
        alone = [answer for _, answer in pool.map(ask, map(json.dumps, DOCUMENTS))]
    for results in (together, alone):
        assert [each["prediction"] for each in results] == model.predict(DOCUMENTS)
        rows = [[each["probabilities"][str(label)] for label in model.classes] for each in results]
        np.testing.assert_allclose(rows, model.predict_proba(DOCUMENTS), atol=1e-4)
    assert ask("[]") == (200, [])


def test_drift_is_served(ask):
    ask('{"swarm": true}')
    assert ask(method="GET", path="/drift")[1]["new_paths"]["swarm"] == 1


@pytest.mark.parametrize(
    ("status", "cause", "parts"),
    [
        (400, "invalid JSON", {"body": '{"a": '}),
        (400, "invalid JSON", {"body": b'{"a": "\xff"}'}),
        (400, "recursion limit", {"body": "[" * 5_000}),
        (404, "POST /predict", {"body": "{}", "path": "/other"}),
        (405, "use POST", {"method": "GET"}),
        (411, "Content-Length", {"headers": JSON | {"Content-Length": "-1"}}),
        (413, "100,000 bytes", {"body": json.dumps({"note": "a" * 500_000})}),
        (415, "application/json", {"body": "{}", "headers": {}}),
        (422, "an object", {"body": "7"}),
    ],
)
def test_a_bad_request_is_explained_and_the_service_goes_on(ask, status, cause, parts):
    answer = ask(**parts)
    assert answer[0] == status
    assert cause in answer[1]["error"]
    assert ask("{}")[0] == 200


def test_a_string_is_not_opened_as_a_file(ask, jsonl):
    assert ask(json.dumps([str(jsonl(DOCUMENTS))]))[0] == 422


def test_a_missing_model_is_one_line(tmp_path):
    result = subprocess.run([*SERVICE, tmp_path / "absent.onnx"], capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "no such file" in result.stderr
