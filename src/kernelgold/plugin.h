/* The interface between kernelgold and an engine. C++ engines use engine.hpp instead.
 *
 * Every struct begins with its own size and only grows at the end. The owner of a struct sets
 * `size`, and the other side accesses no field beyond it. Lists of structs are lists of pointers
 * for the same reason. All calls come from one thread. */
#ifndef KERNELGOLD_PLUGIN_H
#define KERNELGOLD_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KG_INTERFACE_VERSION 1

enum kg_status {
  KG_OK,
  KG_UNSUPPORTED, /* This engine does not implement it, or cannot run on this machine. */
  KG_INVALID,     /* No engine may accept the problem; from `open`, there is no such variant. */
  KG_FAILED
};
enum kg_dtype { KG_F32, KG_F16, KG_BF16, KG_U8, KG_S8, KG_S32 };
enum kg_layout { KG_CHANNELS_FIRST, KG_CHANNELS_LAST };
enum kg_algorithm_class { KG_DIRECT, KG_WINOGRAD, KG_FFT };
enum kg_arithmetic { KG_ARITHMETIC_F32, KG_ARITHMETIC_TF32, KG_ARITHMETIC_F16 };
enum kg_integer_rounding {
  KG_TIES_TO_EVEN,             /* round(value) + zero point */
  KG_TIES_TO_EVEN_WITH_OFFSET, /* round(value + zero point) */
  KG_TIES_AWAY,
  KG_TIES_UP,
  KG_FIXED_POINT
};

typedef struct kg_tensor {
  size_t size;
  const char* name;
  int32_t dtype;
  int32_t layout;
  int32_t channel_axis; /* The axis that KG_CHANNELS_LAST puts last in memory, or -1. */
  int32_t constant;
  size_t rank;
  const int64_t* shape; /* Channels first, whatever the layout. */
  size_t scale_count;
  const float* scales;
  size_t zero_point_count;
  const int32_t* zero_points;
  const void* data; /* Constants only: aligned to 64 bytes, and valid until `release`. */
} kg_tensor;

/* Exactly one of `text`, `integers` and `reals` is set, unless the value is an empty list. */
typedef struct kg_attribute {
  size_t size;
  const char* name;
  const char* text;
  size_t count;
  const int64_t* integers;
  const double* reals;
} kg_attribute;

typedef struct kg_problem {
  size_t size;
  const char* op;
  size_t input_count;
  const kg_tensor* const* inputs;
  size_t output_count;
  const kg_tensor* const* outputs;
  size_t attribute_count;
  const kg_attribute* const* attributes;
} kg_problem;

/* Passed in zeroed, which is the strictest declaration. declaration.hpp describes each field. */
typedef struct kg_declaration {
  size_t size;
  const char* algorithm;
  int32_t algorithm_class;
  int32_t arithmetic;
  int32_t integer_rounding;
  int32_t tile[3];
  size_t workspace_bytes;
  size_t alignment;
  size_t overread_bytes;
  uint8_t owns_workspace;
  uint8_t drops_nan;
  uint8_t truncates_output;
  uint8_t rounds_before_bias;
  uint8_t flushes_subnormals;
  uint8_t nondeterministic;
  uint8_t modifies_input;
} kg_declaration;

/* Host memory, in the problem's order. */
typedef struct kg_buffers {
  size_t size;
  const void* const* inputs;
  void* const* outputs;
  void* workspace;
} kg_buffers;

typedef struct kg_options {
  size_t size;
  int32_t threads;
  int32_t device;
  const char* variant; /* Empty for the default. */
} kg_options;

/* Strings stay valid until `close`. */
typedef struct kg_info {
  size_t size;
  const char* device;
  const char* library;
  size_t variant_count;
  const char* const* variants;
  uint8_t offloads;
} kg_info;

typedef struct kg_engine kg_engine;
typedef struct kg_plan kg_plan;

typedef struct kg_plugin {
  size_t size;
  int32_t version;
  const char* name;
  const char* (*message)(void); /* The error message of the last call that failed. */
  int32_t (*open)(const kg_options*, kg_engine**, kg_info*);
  void (*close)(kg_engine*);
  int32_t (*prepare)(kg_engine*, const kg_problem*, kg_plan**, kg_declaration*);
  int32_t (*bind)(kg_plan*, const kg_buffers*);
  int32_t (*run)(kg_plan*);
  int32_t (*sync)(kg_plan*);  /* May be null. */
  int32_t (*fetch)(kg_plan*); /* May be null. */
  void (*release)(kg_plan*);
  /* One run on the device's own clock. Null, or KG_UNSUPPORTED, leaves timing to the host. */
  int32_t (*timed_run)(kg_plan*, int32_t cold, double* seconds);
} kg_plugin;

/* The one symbol that a plugin exports. */
__attribute__((visibility("default"))) const kg_plugin* kernelgold_plugin(void);

#ifdef __cplusplus
}
#endif

#endif
