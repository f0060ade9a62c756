// The matrices of Winograd's minimal filtering, derived from interpolation points (Toom-Cook).
//
// F(m, r) computes m outputs of an r-tap correlation from m + r - 1 inputs, with m + r - 1
// multiplications:
//
//     y = output * ((filter * g) . (input * d))        where . is the elementwise product
//
// Everything is constexpr, so a kernel can unroll its transforms and drop the zeros.
#pragma once

#include <array>
#include <stdexcept>

namespace kernelgold::winograd {

// The maximum inputs per tile and axis. Each further pair of points more than doubles the error.
inline constexpr int max_tile_size = 10;

using Row = std::array<double, max_tile_size>;
using Matrix = std::array<Row, max_tile_size>;

// Returns the size - 1 finite points. The last point is infinity. Points 2i and 2i + 1 are
// opposite, so their rows differ only in the sign of every second column. Each even size uses the
// set with the lowest noise gain that a search over fractions of small denominator found. An odd
// size uses the next even size's set without zero.
constexpr Row get_interpolation_points(int size) {
  switch (size) {
    case 1:
    case 2:
      return {0};
    case 3:
    case 4:
      return {1, -1, 0};
    case 5:
    case 6:
      return {2.0 / 3, -2.0 / 3, 1.5, -1.5, 0};
    case 7:
    case 8:
      return {1, -1, 0.5, -0.5, 2, -2, 0};
    case 9:
    case 10:
      return {0.75, -0.75, 1.25, -1.25, 0.4375, -0.4375, 2.5, -2.5, 0};
    default:
      throw std::invalid_argument("the tile size must be from 1 to max_tile_size");
  }
}

struct Matrices {
  int outputs = 0;
  int taps = 0;
  Matrix input{};   // B transposed: size x size. It depends on the size alone.
  Matrix filter{};  // G: size x taps. It holds all the divisions.
  Matrix output{};  // A transposed: outputs x size.

  constexpr int size() const { return outputs + taps - 1; }

  // Returns the output variance caused by rounding the transformed operands, relative to that of a
  // direct sum and averaged over the tile. The gains of several axes multiply.
  constexpr double compute_noise_gain() const {
    const auto sum_squares = [](const Row& row) {
      double sum = 0;
      for (const double value : row) sum += value * value;
      return sum;
    };
    double gain = 0;
    for (const Row& row : output) {
      for (int point = 0; point < size(); ++point) {
        gain += row[point] * row[point] * sum_squares(input[point]) * sum_squares(filter[point]);
      }
    }
    return gain / (outputs * taps);
  }
};

// Returns the coefficients, lowest power first, of the product of (x - roots[i]) over all i below
// `count` except skipped_index. Opposite roots are multiplied first, which keeps the zero
// coefficients exact.
constexpr Row expand_polynomial(const Row& roots, int count, int skipped_index) {
  Row product{1};
  const auto multiply_by_factor = [&](int degree, double constant) {
    for (int power = max_tile_size - 1; power >= 0; --power) {
      product[power] = (power >= degree ? product[power - degree] : 0) - constant * product[power];
    }
  };
  for (int index = 0; index < count; ++index) {
    if (index == skipped_index) continue;
    const bool paired =
        index + 1 < count && index + 1 != skipped_index && roots[index + 1] == -roots[index];
    multiply_by_factor(paired ? 2 : 1, paired ? roots[index] * roots[index] : roots[index]);
    if (paired) ++index;
  }
  return product;
}

// Returns the matrices of F(outputs, taps). F(1, 1) is the identity, for an untransformed axis.
constexpr Matrices derive_matrices(int outputs, int taps) {
  Matrices result{.outputs = outputs, .taps = taps};
  const Row point = get_interpolation_points(result.size());
  const int infinity = result.size() - 1;
  for (int row = 0; row < infinity; ++row) {
    result.input[row] = expand_polynomial(point, infinity, row);
    double lagrange_denominator = 1;
    for (int other = 0; other < infinity; ++other) {
      if (other != row) lagrange_denominator *= point[row] - point[other];
    }
    double power = 1;
    for (int column = 0; column < result.size(); ++column, power *= point[row]) {
      if (column < taps) result.filter[row][column] = power / lagrange_denominator;
      if (column < outputs) result.output[column][row] = power;
    }
  }
  result.input[infinity] = expand_polynomial(point, infinity, -1);
  result.filter[infinity][taps - 1] = 1;
  result.output[outputs - 1][infinity] = 1;
  return result;
}

}  // namespace kernelgold::winograd
