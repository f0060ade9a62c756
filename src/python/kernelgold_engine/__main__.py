"""A worker whose engine is written in Python: FILE BRIDGE SOCKET ARENA.

It replaces the C++ launcher. It also loads the engine before anything else that needs a C++
runtime, so that the engine's libraries can use a newer runtime than the system's.
"""

import ctypes
import faulthandler
import gc
import sys
from collections.abc import Callable
from io import TextIOWrapper
from pathlib import Path
from types import ModuleType
from typing import cast

from .bridge import Bridge, print_traceback
from .engine import Engine, Options, Unsupported


def load_engine_class(file: Path) -> type[Engine]:
    """Runs the file as Python runs a script, but under another name than `__main__`."""
    module = sys.modules["__engine__"] = ModuleType("__engine__")
    module.__file__ = str(file)
    sys.argv = [str(file)]
    sys.path.insert(0, str(file.parent))
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    subclasses = {
        member
        for member in vars(module).values()
        if isinstance(member, type) and issubclass(member, Engine) and member is not Engine
    }
    engines = subclasses - {base for member in subclasses for base in member.__mro__[1:]}
    if len(engines) != 1:
        names = ", ".join(sorted(member.__name__ for member in engines)) or "none"
        raise TypeError(f"the file must hold one subclass of Engine, and holds {names}")
    return engines.pop()


def load_engine_factory(file: Path) -> tuple[str, Callable[[Options], Engine]]:
    """Returns the engine's name and constructor. An ImportError makes it unavailable."""
    try:
        engine = load_engine_class(file)
        return engine.name or file.stem, engine
    except ImportError as error:
        reason = f"{error} in {sys.executable}"
    except Unsupported as error:
        reason = str(error)
    except Exception as error:
        print_traceback(error)
        sys.exit(1)

    def raise_unsupported(_: Options) -> Engine:
        raise Unsupported(reason)

    return file.stem, raise_unsupported


def main(file: Path, bridge_library: Path, socket: int, arena: int) -> int:
    # Line buffering preserves the engine's last output if it crashes.
    cast(TextIOWrapper, sys.stdout).reconfigure(line_buffering=True, errors="replace")
    faulthandler.enable(all_threads=False)
    name, make_engine = load_engine_factory(file)
    bridge = Bridge(make_engine)
    gc.freeze()  # Otherwise a timed run could include a collection over all imported modules.
    ctypes.CDLL(str(bridge_library)).kernelgold_attach(name.encode(), bridge.request_callback)
    # PyDLL holds the GIL, which each engine call would otherwise have to acquire.
    server = ctypes.PyDLL(str(bridge_library.with_name("server.so")))
    return int(server.kernelgold_serve(socket, arena))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])))
