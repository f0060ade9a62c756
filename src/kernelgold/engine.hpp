// The C++ interface of an engine. KERNELGOLD_ENGINE exports it through the C interface.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernelgold/declaration.hpp"
#include "kernelgold/errors.hpp"
#include "kernelgold/operators/window.hpp"
#include "kernelgold/problem.hpp"

namespace kernelgold {

// Host memory, in the order of the problem's tensors. The workspace is aligned to 64 bytes. The
// initial contents of the workspace and the outputs are undefined.
struct Buffers {
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
  void* workspace = nullptr;
};

// A prepared problem. The call order is bind, run (any number of times), sync and fetch. The
// sequence may then repeat with other addresses or other data.
class Plan {
 public:
  virtual ~Plan() = default;

  // Override this to upload or repack the inputs.
  virtual void bind(const Buffers& bound) { buffers = bound; }
  // The timed call. It may return before the work completes.
  virtual void run() = 0;
  virtual void sync() {}
  // Writes the results to the bound outputs, unless `run` already did.
  virtual void fetch() {}
  // Returns the duration of one run in seconds on the device's clock. `cold` flushes its caches
  // first.
  virtual std::optional<double> timed_run(bool /*cold*/) { return std::nullopt; }

  Declaration declaration;

 protected:
  Buffers buffers;
};

struct Options {
  int threads = 1;
  int device = 0;
  std::string variant;  // Empty for the default.
};

struct EngineInfo {
  std::string device;                 // Name, driver and clocks; empty for the host CPU.
  std::string library;                // Name and version.
  std::vector<std::string> variants;  // The variants that this machine can run.
  bool offloads = false;              // Runs on a device, to which it needs exclusive access.
};

// An engine's constructor takes Options. It throws Unsupported if it cannot run on this machine,
// and Invalid for an unknown variant.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual EngineInfo info() const { return {}; }
  // Throws Unsupported or Invalid. Constructing a Conv, Pool or Split does the validation.
  virtual std::unique_ptr<Plan> prepare(const Problem& problem) = 0;
};

using EngineFactory = std::unique_ptr<Engine> (*)(const Options&);

const kg_plugin* export_engine(const char* name, EngineFactory factory);

}  // namespace kernelgold

// Use once in a plugin, outside any namespace.
#define KERNELGOLD_ENGINE(name, Type)                                                         \
  const kg_plugin* kernelgold_plugin() {                                                      \
    return kernelgold::export_engine(                                                         \
        name, [](const kernelgold::Options& options) -> std::unique_ptr<kernelgold::Engine> { \
          return std::make_unique<Type>(options);                                             \
        });                                                                                   \
  }
