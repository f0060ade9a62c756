"""The protocol in which the `kernelgold` executable calls the generators.

Each message is one line of JSON on a socket. A process serves one request:

    harness     {"version": 1, "command": NAME, "arguments": {...}}
    generators  {"query": ...}      Any number of times, each followed by an answer.
    harness     {"answer": ...}
    generators  {"result": ...}

After an error, the process prints the message and exits without a result.
"""

import importlib
import json
import socket
from collections.abc import Callable
from typing import Any

from .errors import InputError

PROTOCOL_VERSION = 1

# Module and function. A function takes a QueryFunction, and the arguments as keywords.
HANDLERS = {
    "index": ("commands", "handle_index"),
    "generate": ("commands", "handle_generate"),
    "coverage": ("coverage.command", "handle_coverage"),
    "random": ("search_commands", "handle_random"),
    "shrink": ("search_commands", "handle_shrink"),
}

QueryFunction = Callable[[Any], Any]


def load_function(module: str, function: str) -> Any:
    """Imports `module` on demand, because some libraries load slowly."""
    return getattr(importlib.import_module(f".{module}", __package__), function)


def run_server(arguments: list[str]) -> int:
    """Serves one request on the socket whose file descriptor is the only argument."""
    with socket.socket(fileno=int(arguments[0])) as connection, connection.makefile("rb") as lines:

        def send_message(message: dict[str, Any]) -> None:
            connection.sendall(json.dumps(message).encode() + b"\n")

        def receive_message() -> Any:
            if not (line := lines.readline()):
                raise InputError("the harness closed the connection")
            return json.loads(line)

        def query_harness(query: Any) -> Any:
            send_message({"query": query})
            return receive_message()["answer"]

        request = receive_message()
        if request["version"] != PROTOCOL_VERSION:
            raise InputError(
                f"the executable uses protocol version {request['version']}, and the Python "
                f"package uses version {PROTOCOL_VERSION}; install both from one release"
            )
        handler = load_function(*HANDLERS[request["command"]])
        send_message({"result": handler(query_harness, **request["arguments"])})
    return 0
