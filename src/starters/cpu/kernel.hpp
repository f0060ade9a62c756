// A placeholder for your library. It does not depend on kernelgold.
#pragma once

#include <cstdint>

struct ConvShape {
  struct Axis {
    int64_t input, output, window, stride, dilation, padding;
  };
  int64_t batch, channels, filters;
  Axis height, width;
};

// Channels first. The bias may be null.
void convolve(const ConvShape& shape, const float* x, const float* weights, const float* bias,
              float* y);
