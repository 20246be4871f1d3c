"""Reading from an HTTP server on the loopback address."""

import gzip
import json
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit
from urllib.request import urlopen

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hmilkit as hk

ROWS = [{"n": n, "text": f"{n:x}" * 400} for n in range(5000)]
"""Over 5 MB, past which fsspec asks for a second range."""
LINES = "".join(json.dumps(row) + "\n" for row in ROWS).encode()


def parquet(rows):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows), sink)
    return sink.getvalue().to_pybytes()


FILES = {
    "/a.jsonl": LINES,
    "/a.jsonl.gz": gzip.compress(LINES, 1),
    "/a.parquet": parquet(ROWS),
    "/caf%C3%A9%20menu.json": b"[1, 2]",
}


class Handler(BaseHTTPRequestHandler):
    """The query's `as` lists how to reply."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url = urlsplit(self.path)
        ways = parse_qs(url.query).get("as", [""])[0].split(",")
        login = f"Basic {b64encode(b'me:p@ss').decode()}"
        if url.path not in FILES or ("private" in ways and self.headers["Authorization"] != login):
            self.send_error(404)
            return
        body = gzip.compress(FILES[url.path], 1) if "gzip" in ways else FILES[url.path]
        start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0]) if "ranges" in ways else 0
        self.send_response(206 if start else 200)
        self.send_header("Connection", "close")
        self.send_header("ETag", f'"{start if "changing" in ways else 0}"')
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        for encoding in {"gzip", "br"} & set(ways):
            self.send_header("Content-Encoding", encoding)
        if "chunked" in ways:
            self.send_header("Transfer-Encoding", "chunked")
        elif "unmeasured" not in ways:
            self.send_header("Content-Length", str(len(body) - start))
        self.end_headers()
        end = start + len(body) // 3 if "cut" in ways else len(body)
        if "cut" in ways and body is LINES:
            end = body.find(b"\n", end) + 1 or len(body)  # between two records, where no parser can tell
        self.send_body(body[start:end], "chunked" in ways, end >= len(body))

    def send_body(self, body, chunked, whole):
        for start in range(0, len(body), 70_001):
            piece = body[start : start + 70_001]
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece) if chunked else piece)
        if chunked and whole:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        server.handle_error = lambda *_: None  # a client may hang up
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("file", ["a.jsonl", "a.jsonl.gz", "a.parquet"])
@pytest.mark.parametrize("way", ["plain", "unmeasured", "chunked", "gzip", "gzip,chunked", "ranges,cut"])
def test_each_way_of_replying_gives_every_record(site, file, way):
    documents = hk.read(f"{site}/{file}?as={way}", on_error="skip")
    assert list(documents) == list(documents) == ROWS
    assert not documents.skipped


@pytest.mark.parametrize("file", ["a.jsonl", "a.jsonl.gz", "a.parquet"])
@pytest.mark.parametrize("way", ["plain", "chunked", "gzip", "gzip,unmeasured", "ranges,changing"])
def test_a_failed_transfer_is_never_a_bad_record(site, file, way):
    documents = hk.read(f"{site}/{file}?as=cut,{way}", on_error="skip")
    with pytest.raises(hk.ReadError, match=f"^cannot read {site}/{file}: "):
        list(documents)
    assert not documents.skipped


def test_a_reply_that_the_caller_opened_may_be_cut_too(site):
    with urlopen(f"{site}/a.jsonl?as=cut") as reply, pytest.raises(hk.ReadError, match="bytes early"):
        list(hk.read(reply, on_error="skip"))


def test_names_and_logins_are_sent_and_secrets_stay_out_of_messages(site):
    private = site.replace("://", "://me:p%40ss@")
    assert list(hk.read(f"{private}/café menu.json?as=private")) == [1, 2]
    for file, cause in (("absent.json?signature=hidden", "404"), ("a.jsonl?as=br", "encoding 'br'")):
        with pytest.raises(hk.ReadError, match=f"^cannot open {site}/[a-z.]+: [^?@]*{cause}[^?@]*$"):
            list(hk.read(f"{private}/{file}", on_error="skip"))
