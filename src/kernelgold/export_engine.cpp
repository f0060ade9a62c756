// Exports a C++ engine through the C interface. load_engine.cpp is the inverse.
#include <algorithm>
#include <cstring>
#include <span>

#include "kernelgold/engine.hpp"

struct kg_engine {
  std::unique_ptr<kernelgold::Engine> engine;
  kernelgold::EngineInfo info;
  std::vector<const char*> variants;
};

struct kg_plan {
  // Declared first, so that a plan may keep references into it.
  kernelgold::Problem problem;
  std::unique_ptr<kernelgold::Plan> plan;
};

namespace kernelgold {
namespace {

EngineFactory make_engine;
std::string last_message;

template <class Call>
int32_t translate_exceptions(Call call) noexcept {
  const auto record_error = [](const char* message, kg_status status) {
    last_message = message;
    return status;
  };
  try {
    call();
    return KG_OK;
  } catch (const Unsupported& error) {
    return record_error(error.what(), KG_UNSUPPORTED);
  } catch (const Invalid& error) {
    return record_error(error.what(), KG_INVALID);
  } catch (const std::exception& error) {
    return record_error(error.what(), KG_FAILED);
  }
}

// The caller's struct may come from an older plugin.h, and so be shorter than `value`.
template <class Struct>
void copy_to_caller(Struct value, Struct* target) {
  value.size = std::min(sizeof(Struct), target->size);
  std::memcpy(target, &value, value.size);
}

std::vector<Tensor> import_tensors(std::span<const kg_tensor* const> tensors) {
  std::vector<Tensor> result;
  for (const kg_tensor* tensor : tensors) {
    decline_unless(tensor->dtype < std::ssize(dtype_traits), "unknown type of ", tensor->name);
    result.push_back({
        .name = tensor->name,
        .dtype = static_cast<DType>(tensor->dtype),
        .shape = {tensor->shape, tensor->shape + tensor->rank},
        .layout = static_cast<Layout>(tensor->layout),
        .channel_axis = tensor->channel_axis,
        .scales = {tensor->scales, tensor->scales + tensor->scale_count},
        .zero_points = {tensor->zero_points, tensor->zero_points + tensor->zero_point_count},
        .constant = tensor->constant != 0,
        .data = tensor->data,
    });
  }
  return result;
}

Attribute import_attribute(const kg_attribute& attribute) {
  if (attribute.text != nullptr) return attribute.text;
  if (attribute.reals != nullptr) return Reals(attribute.reals, attribute.reals + attribute.count);
  return Integers(attribute.integers, attribute.integers + attribute.count);
}

Problem import_problem(const kg_problem& problem) {
  Problem result{problem.op, import_tensors({problem.inputs, problem.input_count}),
                 import_tensors({problem.outputs, problem.output_count})};
  for (const kg_attribute* attribute : std::span(problem.attributes, problem.attribute_count)) {
    result.attributes[attribute->name] = import_attribute(*attribute);
  }
  return result;
}

kg_declaration export_declaration(const Declaration& declaration) {
  const auto convert = []<class Source, class Target>(auto, const Source& source, Target& target) {
    if constexpr (std::is_same_v<Source, std::string>) {
      target = source.c_str();
    } else if constexpr (std::is_array_v<Target>) {
      std::ranges::copy(source, target);
    } else {
      target = static_cast<Target>(source);
    }
  };
  kg_declaration result{};
  visit_declaration_fields(convert, declaration, result);
  return result;
}

int32_t open(const kg_options* options, kg_engine** result, kg_info* info) {
  return translate_exceptions([&] {
    auto opened = std::make_unique<kg_engine>();
    opened->engine = make_engine({options->threads, options->device, options->variant});
    opened->info = opened->engine->info();
    for (const std::string& name : opened->info.variants) opened->variants.push_back(name.c_str());
    invalid_unless(*options->variant == '\0' || !opened->variants.empty(), "it has no variants");
    copy_to_caller<kg_info>({.device = opened->info.device.c_str(),
                             .library = opened->info.library.c_str(),
                             .variant_count = opened->variants.size(),
                             .variants = opened->variants.data(),
                             .offloads = opened->info.offloads},
                            info);
    *result = opened.release();
  });
}

int32_t prepare(kg_engine* engine, const kg_problem* problem, kg_plan** result,
                kg_declaration* declaration) {
  return translate_exceptions([&] {
    auto prepared = std::make_unique<kg_plan>();
    prepared->problem = import_problem(*problem);
    prepared->plan = engine->engine->prepare(prepared->problem);
    copy_to_caller(export_declaration(prepared->plan->declaration), declaration);
    *result = prepared.release();
  });
}

int32_t bind(kg_plan* plan, const kg_buffers* buffers) {
  return translate_exceptions([&] {
    // In braces, the two ends of a range of pointers would themselves be taken as the pointers.
    plan->plan->bind(
        {std::vector(buffers->inputs, buffers->inputs + plan->problem.inputs.size()),
         std::vector(buffers->outputs, buffers->outputs + plan->problem.outputs.size()),
         buffers->workspace});
  });
}

template <void (Plan::*step)()>
int32_t call_step(kg_plan* plan) {
  return translate_exceptions([&] { (*plan->plan.*step)(); });
}

int32_t timed_run(kg_plan* plan, int32_t cold, double* seconds) {
  return translate_exceptions([&] {
    const std::optional<double> measured = plan->plan->timed_run(cold != 0);
    decline_unless(measured.has_value(), "the plan has no device clock");
    *seconds = *measured;
  });
}

}  // namespace

const kg_plugin* export_engine(const char* name, EngineFactory factory) {
  make_engine = factory;
  static const kg_plugin plugin{
      .size = sizeof(kg_plugin),
      .version = KG_INTERFACE_VERSION,
      .name = name,
      .message = [] { return last_message.c_str(); },
      .open = open,
      .close = [](kg_engine* engine) { delete engine; },
      .prepare = prepare,
      .bind = bind,
      .run = call_step<&Plan::run>,
      .sync = call_step<&Plan::sync>,
      .fetch = call_step<&Plan::fetch>,
      .release = [](kg_plan* plan) { delete plan; },
      .timed_run = timed_run,
  };
  return &plugin;
}

}  // namespace kernelgold
