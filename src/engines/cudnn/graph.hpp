// A layer as a cuDNN graph. This hides cudnn-frontend, which is slow to compile.
#pragma once

#include <cudnn.h>

#include <memory>

#include "engines/cudnn/notes.hpp"

namespace kernelgold::cudnn {

// On the device. Those that the layer lacks are null.
struct Addresses {
  void* x = nullptr;
  void* weights = nullptr;
  void* bias = nullptr;
  void* scales = nullptr;
  void* y = nullptr;
  void* workspace = nullptr;
};

// All but execute() throw Unsupported, with cuDNN's message, for what cuDNN rejects.
class Graph {
 public:
  // Finalizes the graph. With a null handle that works without a GPU, and nothing else does.
  Graph(const Layer& layer, cudnnHandle_t handle);
  ~Graph();

  // Queries the heuristics, and may be called only once. The engine configurations are sorted best
  // first, and the functions below take indices into this list.
  std::vector<Notes> list_configurations();
  std::string get_plan_name(size_t configuration) const;
  // Returns the bytes of workspace that it needs.
  size_t build(size_t configuration);
  void execute(size_t configuration, const Addresses& addresses) const;

 private:
  class Frontend;

  std::unique_ptr<Frontend> frontend_;
  cudnnHandle_t handle_;
};

}  // namespace kernelgold::cudnn
