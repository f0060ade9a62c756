#include "support/interpreter.hpp"

#include <unistd.h>

#include "support/files.hpp"

namespace kernelgold {
namespace {

std::string find_interpreter() {
  if (const char* override_path = std::getenv("KERNELGOLD_PYTHON")) return override_path;
  const fs::path sibling = get_installation().prefix / "bin/python3";
  return fs::exists(sibling) ? sibling.string() : "python3";
}

// `python -m` exits with status 1 for a missing package or an uncaught exception, and status 1
// means a kernel failure here. The interpreter is killed with the thread that started it, which may
// already have exited.
constexpr auto bootstrap_script = R"(
import ctypes, os, runpy, signal, sys, traceback
PR_SET_PDEATHSIG = 1
ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
parent_id = int(sys.argv.pop(1))
if os.getppid() != parent_id and not os.path.exists(f"/proc/{parent_id}/exe"):
    sys.exit(2)
try:
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
except ImportError as error:
    print(f"kernelgold: {sys.executable}: {error}; set KERNELGOLD_PYTHON to a Python that has"
          " kernelgold installed", file=sys.stderr)
    sys.exit(2)
except KeyboardInterrupt:
    sys.exit(130)
except Exception:
    traceback.print_exc()
    sys.exit(2)
)";

}  // namespace

Command make_python_command(const char* module, const std::vector<std::string>& arguments) {
  // -P prevents files in the working directory from shadowing modules. -Xutf8 makes names and paths
  // UTF-8 in any locale, as they are in C++ and in every file.
  Command command{{find_interpreter(), "-P", "-Xutf8", "-c", bootstrap_script,
                   std::to_string(getpid()), module}};
  command.arguments.append_range(arguments);
  return command;
}

}  // namespace kernelgold
