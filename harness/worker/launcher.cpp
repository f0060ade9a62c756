// kernelgold-worker PLUGIN SOCKET ARENA
//
// Loads the plugin before anything else that needs a C++ runtime. A plugin may then use a newer
// one than the system's, as those built against conda's packages do. So no C++ library is used
// here.
#include <dlfcn.h>
#include <libgen.h>
#include <sys/prctl.h>

#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>

int main(int count, char** arguments) {
  if (count != 4) {
    std::fputs("kernelgold-worker is started by kernelgold\n", stderr);
    return 2;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::setvbuf(stdout, nullptr, _IONBF, 0);     // Preserves the engine's last output if it crashes.
  dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL);  // The server tries again, and reports a failure.

  // Not $ORIGIN, which names the sanitizer's directory when one intercepts the call.
  char path[PATH_MAX];
  std::snprintf(path, sizeof(path), "%s/server.so", dirname(arguments[0]));
  void* server = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (server == nullptr) {
    std::fprintf(stderr, "%s\n", dlerror());
    return 2;
  }
  const auto serve = reinterpret_cast<int (*)(int, int)>(dlsym(server, "kernelgold_serve"));
  return serve(std::strtol(arguments[2], nullptr, 10), std::strtol(arguments[3], nullptr, 10));
}
