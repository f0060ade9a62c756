"""ci/kernelgold/history.py, against mocks of GitHub and GitLab on the loopback address."""

import io
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from zipfile import ZipFile

import pytest

ARTIFACTS_PATH = "/repos/o/r/actions/artifacts?name=kernelgold-history&per_page=100&page="
PACKAGE_PATH = "/projects/7/packages/generic/kernelgold-history/1/history.sqlite"


@pytest.fixture
def service(repository):
    """Maps a URL path to a response body (bytes), an HTTP status (int) or a redirect (str)."""
    responses = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            response = responses.get(self.path, 404)
            has_token = "secret" in str(self.headers)
            if has_token == self.path.startswith("/storage"):
                response = 403
            self.send_response({bytes: 200, str: 302}.get(type(response), response))
            if isinstance(response, str):
                self.send_header("Location", response)
            self.end_headers()
            self.wfile.write(response if isinstance(response, bytes) else b"")

        def do_PUT(self):
            responses[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        repository.environment |= {
            "no_proxy": "127.0.0.1",
            "GITLAB_CI": "",
            "GITHUB_API_URL": address,
            "GITHUB_REPOSITORY": "o/r",
            "GITHUB_TOKEN": "secret",
            "CI_API_V4_URL": address,
            "CI_PROJECT_ID": "7",
            "CI_JOB_TOKEN": "secret",
        }
        yield responses
        server.shutdown()


def make_artifact_page(*artifacts):
    entries = [
        {"id": artifact_id, "created_at": f"2026-01-0{artifact_id}", "expired": False}
        | {"workflow_run": {"repository_id": 1, "head_repository_id": head_repository_id}}
        for artifact_id, head_repository_id in artifacts
    ]
    return json.dumps({"artifacts": entries}).encode()


def test_github_fetches_the_latest_history_that_is_not_from_a_fork(repository, service):
    with ZipFile(archive := io.BytesIO(), "w") as files:
        files.writestr("history.sqlite", "trusted history")
    service |= {
        ARTIFACTS_PATH + "1": make_artifact_page((3, 99), (1, 1)),
        ARTIFACTS_PATH + "2": make_artifact_page((2, 1)),
        ARTIFACTS_PATH + "3": make_artifact_page(),
    }
    service |= {"/repos/o/r/actions/artifacts/2/zip": "/storage", "/storage": archive.getvalue()}
    repository.run_job("history.py", "fetch", "out/history.sqlite")
    assert (repository.directory / "out/history.sqlite").read_text() == "trusted history"
    service[ARTIFACTS_PATH + "1"] = 500
    repository.run_job("history.py", "fetch", "out/history.sqlite", status=2)


def test_gitlab_starts_a_new_history_only_if_none_is_stored(repository, service):
    repository.environment["GITLAB_CI"] = "true"
    repository.run_job("history.py", "fetch", "first")
    assert not (repository.directory / "first").exists()
    repository.write_file("first", "one run")
    repository.run_job("history.py", "store", "first")
    repository.run_job("history.py", "fetch", "second")
    assert (repository.directory / "second").read_text() == "one run"
    service[PACKAGE_PATH] = 503
    repository.run_job("history.py", "fetch", "third", status=2)
