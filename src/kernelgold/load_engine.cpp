#include "kernelgold/load_engine.hpp"

#include <cxxabi.h>
#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <utility>

namespace kernelgold {
namespace {

std::string copy_c_string(const char* text) { return text != nullptr ? text : ""; }

void throw_unless_ok(const kg_plugin& plugin, int32_t status) {
  if (status == KG_OK) return;
  const std::string message = copy_c_string(plugin.message());
  if (status == KG_UNSUPPORTED) throw Unsupported(message);
  if (status == KG_INVALID) throw Invalid(message);
  throw std::runtime_error(message);
}

// A list of pointers to structs, as the C interface takes them.
template <class Struct>
struct PointerList {
  std::deque<Struct> items;
  std::vector<const Struct*> pointers;

  void add(const Struct& item) { pointers.push_back(&items.emplace_back(item)); }
};

PointerList<kg_tensor> export_tensors(const std::vector<Tensor>& tensors) {
  PointerList<kg_tensor> list;
  for (const Tensor& tensor : tensors) {
    list.add({.size = sizeof(kg_tensor),
              .name = tensor.name.c_str(),
              .dtype = static_cast<int32_t>(tensor.dtype),
              .layout = static_cast<int32_t>(tensor.layout),
              .channel_axis = tensor.channel_axis,
              .constant = tensor.constant,
              .rank = tensor.shape.size(),
              .shape = tensor.shape.data(),
              .scale_count = tensor.scales.size(),
              .scales = tensor.scales.data(),
              .zero_point_count = tensor.zero_points.size(),
              .zero_points = tensor.zero_points.data(),
              .data = tensor.data});
  }
  return list;
}

PointerList<kg_attribute> export_attributes(const Attributes& attributes) {
  PointerList<kg_attribute> list;
  for (const auto& [name, value] : attributes) {
    kg_attribute attribute{.size = sizeof(kg_attribute), .name = name.c_str()};
    if (const auto* integers = std::get_if<Integers>(&value)) {
      attribute.count = integers->size();
      attribute.integers = integers->data();
    } else if (const auto* reals = std::get_if<Reals>(&value)) {
      attribute.count = reals->size();
      attribute.reals = reals->data();
    } else {
      attribute.text = std::get<std::string>(value).c_str();
    }
    list.add(attribute);
  }
  return list;
}

// A value outside these ranges would weaken the verification or allocate a huge buffer.
void check_declaration(const kg_declaration& plan) {
  const auto check_range = [](const char* field, auto value, int64_t max_value) {
    if (std::cmp_greater_equal(value, 0) && std::cmp_less_equal(value, max_value)) return;
    throw std::runtime_error(
        concat("the plan declares ", field, " = ", value, ", outside 0 to ", max_value));
  };
  check_range("algorithm_class", plan.algorithm_class, KG_FFT);
  check_range("arithmetic", plan.arithmetic, KG_ARITHMETIC_F16);
  check_range("integer_rounding", plan.integer_rounding, KG_FIXED_POINT);
  for (const int32_t extent : plan.tile) check_range("tile", extent, max_tile_extent);
  check_range("overread_bytes", plan.overread_bytes, max_margin_bytes);
  check_range("alignment", plan.alignment, max_margin_bytes);
  if (std::popcount(plan.alignment) <= 1) return;
  throw std::runtime_error(
      concat("the plan declares alignment = ", plan.alignment, ", not a power of two"));
}

Declaration import_declaration(const kg_declaration& declaration) {
  check_declaration(declaration);
  const auto convert = []<class Source, class Target>(auto, const Source& source, Target& target) {
    if constexpr (std::is_pointer_v<Source>) {
      target = copy_c_string(source);
    } else if constexpr (std::is_array_v<Source>) {
      std::ranges::replace_copy(source, target.begin(), 0, 1);  // A zeroed tile means 1 x 1 x 1.
    } else {
      target = static_cast<Target>(source);
    }
  };
  Declaration result;
  visit_declaration_fields(convert, declaration, result);
  return result;
}

class LoadedPlan final : public Plan {
 public:
  LoadedPlan(const kg_plugin& plugin, kg_engine* engine, const Problem& problem)
      : plugin_(plugin), plan_(nullptr, plugin.release) {
    const auto inputs = export_tensors(problem.inputs);
    const auto outputs = export_tensors(problem.outputs);
    const auto attributes = export_attributes(problem.attributes);
    const kg_problem exported{
        sizeof(kg_problem),         problem.op.c_str(),         inputs.pointers.size(),
        inputs.pointers.data(),     outputs.pointers.size(),    outputs.pointers.data(),
        attributes.pointers.size(), attributes.pointers.data(),
    };
    kg_plan* plan = nullptr;
    kg_declaration c_declaration{.size = sizeof(kg_declaration)};
    throw_unless_ok(plugin, plugin.prepare(engine, &exported, &plan, &c_declaration));
    plan_.reset(plan);
    declaration = import_declaration(c_declaration);
  }

  void bind(const Buffers& bound) override {
    buffers = bound;
    const kg_buffers exported{sizeof(kg_buffers), buffers.inputs.data(), buffers.outputs.data(),
                              buffers.workspace};
    throw_unless_ok(plugin_, plugin_.bind(plan_.get(), &exported));
  }
  void run() override { call_step(plugin_.run); }
  void sync() override { call_step(plugin_.sync); }
  void fetch() override { call_step(plugin_.fetch); }

  std::optional<double> timed_run(bool cold) override {
    if (plugin_.timed_run == nullptr) return std::nullopt;
    double seconds = 0;
    const int32_t status = plugin_.timed_run(plan_.get(), cold, &seconds);
    if (status == KG_UNSUPPORTED) return std::nullopt;
    throw_unless_ok(plugin_, status);
    return seconds;
  }

 private:
  void call_step(int32_t (*step)(kg_plan*)) {
    if (step != nullptr) throw_unless_ok(plugin_, step(plan_.get()));
  }

  const kg_plugin plugin_;
  std::unique_ptr<kg_plan, void (*)(kg_plan*)> plan_;
};

class LoadedEngine final : public Engine {
 public:
  LoadedEngine(const kg_plugin& plugin, const Options& options)
      : plugin_(plugin), engine_(nullptr, plugin.close) {
    const kg_options exported{sizeof(kg_options), options.threads, options.device,
                              options.variant.c_str()};
    kg_engine* engine = nullptr;
    kg_info info{.size = sizeof(kg_info)};
    throw_unless_ok(plugin, plugin.open(&exported, &engine, &info));
    engine_.reset(engine);
    info_ = {copy_c_string(info.device),
             copy_c_string(info.library),
             {info.variants, info.variants + info.variant_count},
             info.offloads != 0};
  }

  EngineInfo info() const override { return info_; }
  std::unique_ptr<Plan> prepare(const Problem& problem) override {
    return std::make_unique<LoadedPlan>(plugin_, engine_.get(), problem);
  }

 private:
  const kg_plugin plugin_;
  std::unique_ptr<kg_engine, void (*)(kg_engine*)> engine_;
  EngineInfo info_;
};

std::string demangle_symbol(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : symbol;
}

// dlerror's message for a missing dependency reads as if the plugin itself were missing.
std::string explain_load_error(const std::string& path, const std::string& error) {
  constexpr std::string_view no_symbol = ": undefined symbol: ";
  if (const size_t end = error.find(no_symbol); end != std::string::npos) {
    return concat(error.substr(0, end), " needs the symbol ",
                  demangle_symbol(error.substr(end + no_symbol.size())),
                  ", which none of its libraries defines");
  }
  const size_t end = error.find(": cannot open shared object file: No such file");
  if (end == std::string::npos || error.substr(0, end) == path) return error;
  return concat(path, " needs the library ", error.substr(0, end),
                ", which was not found; install it, or add its directory to LD_LIBRARY_PATH");
}

}  // namespace

kg_plugin load_plugin(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Unsupported(explain_load_error(path, dlerror()));
  const auto entry =
      reinterpret_cast<decltype(&kernelgold_plugin)>(dlsym(library, "kernelgold_plugin"));
  decline_unless(entry != nullptr, path,
                 " does not export the symbol kernelgold_plugin, which KERNELGOLD_ENGINE defines");
  const kg_plugin* plugin = entry();
  decline_unless(plugin != nullptr, path, ": kernelgold_plugin returned null");
  decline_unless(plugin->version == KG_INTERFACE_VERSION, path, " has interface version ",
                 plugin->version, ", and this kernelgold needs ", KG_INTERFACE_VERSION,
                 "; build it again against this installation");
  kg_plugin table{};
  std::memcpy(&table, plugin, std::min(plugin->size, sizeof(table)));
  decline_unless(
      table.name && table.message && table.open && table.close && table.prepare && table.bind &&
          table.run && table.release,
      path, " must set name, message, open, close, prepare, bind, run and release in kg_plugin");
  return table;
}

std::unique_ptr<Engine> open_engine(const kg_plugin& plugin, const Options& options) {
  return std::make_unique<LoadedEngine>(plugin, options);
}

}  // namespace kernelgold
