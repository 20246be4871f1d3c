"""A small HTTP scoring service on `Predictor`. It needs no torch.

python examples/service.py MODEL.onnx [--host 127.0.0.1] [--port 8000] [--max-bytes 10000000]

POST /predict  takes a JSON object, or an array of them, and answers in the same shape.
GET  /drift    gives the counts of what the model could not use.
"""

import argparse
import json
import sys
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import jiter

from hmilkit import HmilkitError
from hmilkit.runtime import Predictor

METHOD_OF = {"/predict": "POST", "/drift": "GET"}


class RequestError(Exception):
    """The status and the message for a bad request."""


class Service(ThreadingHTTPServer):
    """Each request gets a thread, and all share one predictor."""

    request_queue_size = 128

    def __init__(self, predictor: Predictor, host: str, port: int, max_bytes: int) -> None:
        super().__init__((host, port), Handler)
        self.predictor, self.max_bytes = predictor, max_bytes

    def score(self, documents: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """A result for each document, like a line of `hmilkit predict`."""
        task, results = self.predictor.description.task, []
        for _, outputs in self.predictor.stream(documents):
            for prediction, row in zip(task.decode(outputs), outputs.tolist(), strict=True):
                probabilities = dict(zip(task.classes, row, strict=False))
                results.append(
                    {"prediction": prediction} | ({"probabilities": probabilities} if task.classes else {})
                )
        return results


class Handler(BaseHTTPRequestHandler):
    server: Service
    timeout = 30

    def respond(self) -> None:
        try:
            status, content = HTTPStatus.OK, self.route()
        except RequestError as error:
            status, content = error.args[0], {"error": error.args[1]}
        except HmilkitError as error:
            status, content = HTTPStatus.UNPROCESSABLE_ENTITY, {"error": str(error)}
        body = json.dumps(content).encode()
        self.send_response(status)
        if status == HTTPStatus.METHOD_NOT_ALLOWED:
            self.send_header("Allow", METHOD_OF[self.path])
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        self.discard_unread()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def route(self) -> Any:
        length = self.headers.get("Content-Length", "")
        self.unread = int(length) if length.isdecimal() and len(length) < 20 else None
        if self.path not in METHOD_OF:
            raise RequestError(HTTPStatus.NOT_FOUND, "use POST /predict or GET /drift")
        if self.command != METHOD_OF[self.path]:
            raise RequestError(HTTPStatus.METHOD_NOT_ALLOWED, f"use {METHOD_OF[self.path]} {self.path}")
        if self.path == "/drift":
            return self.server.predictor.drift.to_json()
        content = self.read_json()
        documents = content if isinstance(content, list) else [content]
        # Only objects go further: as a source, a string would name a file or a URL.
        if not all(isinstance(document, dict) for document in documents):
            raise RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, "send an object, or an array of objects")
        results = self.server.score(documents)
        return results if isinstance(content, list) else results[0]

    def read_json(self) -> Any:
        if self.headers.get_content_type() != "application/json":
            raise RequestError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "send Content-Type: application/json")
        if self.unread is None:
            raise RequestError(HTTPStatus.LENGTH_REQUIRED, "send a Content-Length")
        if self.unread > (limit := self.server.max_bytes):
            raise RequestError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"send at most {limit:,} bytes")
        body, self.unread = self.rfile.read(self.unread), 0
        try:
            return jiter.from_json(body)
        except ValueError as error:
            raise RequestError(HTTPStatus.BAD_REQUEST, f"invalid JSON: {error}") from error

    def discard_unread(self) -> None:
        """A client that is still sending would see a reset connection instead of the answer."""
        left = min(self.unread or 0, 10 * self.server.max_bytes)
        with suppress(OSError):
            while left and (block := self.rfile.read(min(left, 65_536))):
                left -= len(block)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free port")
    parser.add_argument("--max-bytes", type=int, default=10_000_000, help="the largest request body")
    arguments = parser.parse_args()
    try:
        service = Service(
            Predictor(arguments.model, threads=1), arguments.host, arguments.port, arguments.max_bytes
        )
    except (HmilkitError, OSError, OverflowError) as error:
        sys.exit(f"error: {error}")
    print("serving on http://{}:{}".format(*service.server_address), flush=True)
    with service, suppress(KeyboardInterrupt):
        service.serve_forever()


if __name__ == "__main__":
    main()
