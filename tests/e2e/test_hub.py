"""A model's config from a hub, which is a server on loopback here."""

import http.server
import json
import threading

import pytest

CONFIG = {"model_type": "gpt2", "n_embd": 32, "n_layer": 1, "n_head": 2, "vocab_size": 100}


@pytest.fixture
def busy_hub():
    """Its address. It answers the first request for a file with 429."""
    statuses = iter([429])

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            status = next(statuses, 200) if "/resolve/" in self.path else 404
            body = json.dumps(CONFIG).encode() if status == 200 else b""
            self.send_response(status)
            headers = {"ETag": '"1"', "X-Repo-Commit": "1" * 40, "Content-Length": len(body)}
            for name, text in headers.items():
                self.send_header(name, text)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.torch
@pytest.mark.fresh_python
def test_a_busy_hub_is_asked_again(trainmark, busy_hub):
    variables = {"HF_ENDPOINT": busy_hub, "HF_HUB_OFFLINE": "0", "NO_PROXY": "127.0.0.1"}
    variables |= {"HF_HOME": str(trainmark.folder / "hub"), "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
    document = trainmark.json("model", "lab/small", "--seq=16", "--dry-run", env=variables)
    assert document["suite"]["workloads"][0]["model"]["config"]["n_embd"] == 32
