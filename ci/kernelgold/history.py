#!/usr/bin/env python3
"""Persists the history between nightly jobs: history.py fetch|store FILE

Caches are evicted without notice, so it is stored as an artifact on GitHub, which the workflow
uploads, and in the package registry on GitLab. A new history starts only if the service reports
that none exists. Any other error fails the job, and leaves the stored history unchanged.
"""

import io
import json
import sys
from itertools import count
from os import environ
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen
from zipfile import BadZipFile, ZipFile

ARTIFACT_NAME = "kernelgold-history"


def send_request(url: str, header: str, token: str, upload: bytes | None = None) -> bytes:
    request = Request(url, upload, method="GET" if upload is None else "PUT")
    request.add_header("Content-Type", "application/octet-stream")
    request.add_unredirected_header(header, token)  # Downloads are redirected to another host.
    with urlopen(request, timeout=300) as response:
        return bytes(response.read())


def fetch_from_github(file: Path) -> bytes | None:
    def get_resource(path: str) -> bytes:
        base = f"{environ['GITHUB_API_URL']}/repos/{environ['GITHUB_REPOSITORY']}/actions/artifacts"
        return send_request(base + path, "Authorization", f"Bearer {environ['GITHUB_TOKEN']}")

    artifacts = []
    for page in count(1):
        response = json.loads(get_resource(f"?name={ARTIFACT_NAME}&per_page=100&page={page}"))
        if not response["artifacts"]:
            break
        artifacts += response["artifacts"]
    # A fork's pull request can upload an artifact of any name.
    trusted = [
        artifact
        for artifact in artifacts
        if artifact["workflow_run"]["head_repository_id"]
        == artifact["workflow_run"]["repository_id"]
        and not artifact["expired"]
    ]
    if not trusted:
        return None
    latest = max(trusted, key=lambda artifact: artifact["created_at"])
    return ZipFile(io.BytesIO(get_resource(f"/{latest['id']}/zip"))).read(file.name)


def call_gitlab_registry(upload: bytes | None = None) -> bytes:
    """Uploads `upload`, or downloads the latest upload if it is None."""
    project = f"{environ['CI_API_V4_URL']}/projects/{environ['CI_PROJECT_ID']}"
    url = f"{project}/packages/generic/{ARTIFACT_NAME}/1/history.sqlite"
    return send_request(url, "JOB-TOKEN", environ["CI_JOB_TOKEN"], upload)


def fetch_from_gitlab() -> bytes | None:
    try:
        return call_gitlab_registry()
    except HTTPError as error:
        if error.code != 404:
            raise
        return None


def main(action: str, file: Path) -> None:
    if action == "store":
        call_gitlab_registry(file.read_bytes())
    elif (
        stored := fetch_from_gitlab() if environ.get("GITLAB_CI") else fetch_from_github(file)
    ) is None:
        print("There is no stored history, so this run starts a new one.")
    else:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(stored)


if __name__ == "__main__":
    try:
        if len(sys.argv) != 3 or sys.argv[1] not in ("fetch", "store"):
            raise ValueError(f"expected arguments fetch|store FILE, got {sys.argv[1:]}")
        main(sys.argv[1], Path(sys.argv[2]))
    except (OSError, KeyError, ValueError, BadZipFile) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        print(f"kernelgold: history.py: {cause}", file=sys.stderr)
        sys.exit(2)
