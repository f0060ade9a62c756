"""`python -m kernelgold_generators COMMAND …`, as the `kernelgold` executable calls it."""

import signal
import sys

from .errors import InputError
from .server import load_function

# Module and function.
COMMANDS = {
    "serve": ("server", "run_server"),
    "import": ("importers.command", "run_import"),
    "cover": ("coverage.covering_suites", "run_cover"),
}


def main(arguments: list[str]) -> int:
    name = arguments[0] if arguments else ""
    try:
        if name not in COMMANDS:
            raise InputError(f"unknown command {name!r}; expected one of {', '.join(COMMANDS)}")
        return int(load_function(*COMMANDS[name])(arguments[1:]))
    except (InputError, OSError) as error:
        print(f"kernelgold: {error}", file=sys.stderr)
        return 2
    except MemoryError:
        print("kernelgold: out of memory", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as after Ctrl-C.
    sys.exit(main(sys.argv[1:]))
