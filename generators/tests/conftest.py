import json
import socket
from pathlib import Path

import pytest
from kernelgold_generators.__main__ import main


@pytest.fixture(scope="session")
def bundled_directory():
    return Path(__file__).parents[2] / "golden"


@pytest.fixture
def write_suite(tmp_path):
    def write(text, name="mine"):
        path = tmp_path / f"{name}.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def send_request():
    """Returns the arguments that serve a request, and the harness's end of the socket."""
    connections = []

    def send(command, version=1, **arguments):
        connection, server_end = socket.socketpair()
        connections.append(connection)
        request = {"version": version, "command": command, "arguments": arguments}
        connection.sendall(json.dumps(request).encode() + b"\n")
        server_end.set_inheritable(True)
        return ["serve", str(server_end.detach())], connection

    yield send
    for connection in connections:
        connection.close()


@pytest.fixture
def request_generation(send_request, tmp_path):
    """Sends a `generate` request for one suite, with goldens in tmp_path/golden."""

    def send(suite, mode="write", cases=None, threads=2):
        suites, golden = [{"file": str(suite), "cases": cases}], str(tmp_path / "golden")
        return send_request("generate", golden=golden, mode=mode, threads=threads, suites=suites)

    return send


@pytest.fixture
def generate(request_generation, capsys):
    """Runs `generate`, and returns its exit status and its combined output."""

    def run(*arguments, **options):
        server_arguments, connection = request_generation(*arguments, **options)
        status = main(server_arguments) or int(json.loads(connection.recv(100))["result"])
        return status, "".join(capsys.readouterr())

    return run
