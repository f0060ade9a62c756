/* A plugin in plain C that splits f32 tensors into equal parts. The macros break it for tests. */
#include <stdlib.h>
#include <string.h>

#include "interface.h"

#ifndef VERSION
#define VERSION 1
#endif
#ifndef ENTRY
#define ENTRY kernelgold_plugin
#endif

struct kg_plan {
  size_t rows, part_bytes, parts;
  kg_buffers buffers;
};

static const char* last_message = "";
static const char* message(void) { return last_message; }

static int32_t set_error(int32_t status, const char* reason) {
  last_message = reason;
  return status;
}

static int32_t open_engine(const kg_options* options, kg_engine** engine, kg_info* info) {
  static const char* const variants[] = {"rows"};
  if (*options->variant && strcmp(options->variant, "rows") != 0) return set_error(KG_INVALID, "none");
  *engine = NULL;
  info->library = "plain C";
  info->variant_count = 1;
  info->variants = variants;
  return KG_OK;
}

static void close_engine(kg_engine* engine) { (void)engine; }

static int32_t prepare(kg_engine* engine, const kg_problem* problem, kg_plan** result,
                       kg_declaration* declaration) {
  (void)engine;
  const kg_tensor* x = problem->inputs[0];
  if (strcmp(problem->op, "split") != 0 || x->dtype != KG_F32 || x->layout != KG_CHANNELS_FIRST) {
    return set_error(KG_UNSUPPORTED, "only split, in f32 and NCHW");
  }
  int64_t axis = 0, parts = 0;
  for (size_t index = 0; index < problem->attribute_count; ++index) {
    const kg_attribute* attribute = problem->attributes[index];
    if (strcmp(attribute->name, "axis") == 0) {
      axis = attribute->integers[0];
    } else if (strcmp(attribute->name, "parts") == 0) {
      parts = attribute->integers[0];
    } else {
      return set_error(KG_UNSUPPORTED, "an unknown attribute");
    }
  }
  if (axis < 0) axis += (int64_t)x->rank;
  if (axis < 0 || axis >= (int64_t)x->rank || parts < 1 || x->shape[axis] % parts != 0) {
    return set_error(KG_INVALID, "the parts do not fit the axis");
  }

  kg_plan* plan = *result = malloc(sizeof(kg_plan));
  *plan = (kg_plan){.rows = 1, .part_bytes = sizeof(float), .parts = problem->output_count};
  for (int64_t index = 0; index < (int64_t)x->rank; ++index) {
    *(index < axis ? &plan->rows : &plan->part_bytes) *= problem->outputs[0]->shape[index];
  }
  declaration->algorithm = "memcpy";
  declaration->workspace_bytes = 48;
  declaration->modifies_input = 1;
  return KG_OK;
}

static int32_t bind(kg_plan* plan, const kg_buffers* buffers) {
  plan->buffers = *buffers;
  return buffers->workspace ? KG_OK : set_error(KG_FAILED, "there is no workspace");
}

#ifdef COPY
void* COPY(void* to, const void* from, size_t bytes);
#else
#define COPY memcpy
#endif

static int32_t run(kg_plan* plan) {
  const char* x = plan->buffers.inputs[0];
  for (size_t row = 0; row < plan->rows; ++row) {
    for (size_t part = 0; part < plan->parts; ++part, x += plan->part_bytes) {
      COPY((char*)plan->buffers.outputs[part] + row * plan->part_bytes, x, plan->part_bytes);
    }
  }
  return KG_OK;
}

static void release(kg_plan* plan) { free(plan); }

const kg_plugin* ENTRY(void) {
  static const kg_plugin plugin = {.size = sizeof(kg_plugin),
                                   .version = VERSION,
                                   .name = "plain",
                                   .message = message,
                                   .open = open_engine,
                                   .close = close_engine,
                                   .prepare = prepare,
                                   .bind = bind,
                                   .run = run,
                                   .release = release};
  return &plugin;
}
