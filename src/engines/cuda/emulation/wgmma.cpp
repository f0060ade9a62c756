// wgmma's operands, and a model of its rounding.
#include <wgmma.cuh>

#include "engines/cuda/emulation/wgmma_layouts.hpp"

namespace kernelgold::cuda {
namespace {

using Operations = std::vector<WgmmaOperation>;
// One row of A or column of B: 32 bytes.
using Words = std::array<uint32_t, 8>;
struct Terms {
  size_t count;
  std::array<double, 16> values;
  double magnitude_sum;
};

Terms decode_terms(DType type, const Words& words) {
  Terms terms{.count = sizeof(Words) / size_of(type)};
  for (size_t index = 0; index < terms.count; ++index) {
    // The tensor cores ignore the low 13 bits of an f32.
    terms.values[index] =
        type == DType::f32
            ? std::bit_cast<float>(words[index] & 0xffffe000)
            : load(type, std::bit_cast<std::array<uint16_t, 16>>(words).data(), index);
    terms.magnitude_sum += std::abs(terms.values[index]);
  }
  return terms;
}

using Lanes = std::span<const void* const, 32>;

const WgmmaOperation& get_operation(Lanes lanes, int lane, size_t operation_index) {
  return static_cast<const Operations*>(lanes[lane])->at(operation_index);
}

Terms read_row(Lanes lanes, size_t operation_index, int row) {
  Words words{};
  for (int word = 0; word < 8; ++word) {
    const auto [lane, index] = emulation::locate_a_word(row, word);
    words[word] = get_operation(lanes, lane, operation_index).a[index];
  }
  return decode_terms(get_operation(lanes, 0, operation_index).type, words);
}

// Without swizzling, B is made of core matrices of 8 columns by 16 bytes. The descriptor has three
// 14-bit fields in units of 16 bytes: the address, the distance between core matrices along the
// terms, and that along the columns.
Terms read_column(const WgmmaOperation& operation, int column) {
  const auto get_field = [&](int first_bit) {
    return static_cast<uint32_t>((operation.b_descriptor >> first_bit & 0x3fff) * 16);
  };
  Words words{};
  for (int half = 0; half < 2; ++half) {
    const uint32_t address =
        get_field(0) + half * get_field(16) + column / 8 * get_field(32) + column % 8 * 16;
    std::memcpy(&words[4 * half], get_shared_range(address, 16), 16);
  }
  return decode_terms(operation.type, words);
}

// The products are exact. They and `addend` are truncated 25 bits below the largest one's leading
// bit, and their sum is rounded toward zero.
float add_products(const Terms& row, const Terms& column, float addend) {
  if (row.magnitude_sum * column.magnitude_sum == 0) return addend;  // Mostly a tile's padding.
  std::array<double, 16> products{};
  double exact = addend;
  double largest = std::abs(addend);
  for (size_t index = 0; index < row.count; ++index) {
    products[index] = row.values[index] * column.values[index];
    exact += products[index];
    largest = std::max(largest, std::abs(products[index]));
  }
  if (!std::isfinite(exact) || largest == 0) return static_cast<float>(exact);
  const double leading_bit = std::bit_cast<double>(std::bit_cast<uint64_t>(largest) >> 52 << 52);
  const double scale = 0x1p25 / leading_bit;
  auto total = static_cast<int64_t>(addend * scale);
  for (const double product : std::span(products).first(row.count))
    total += static_cast<int64_t>(product * scale);
  const double sum = static_cast<double>(total) / scale;
  const auto nearest = static_cast<float>(sum);
  return std::isfinite(nearest) && std::abs(nearest) > std::abs(sum) ? std::nextafter(nearest, 0.0F)
                                                                     : nearest;
}

Operations& get_queue() {
  static std::map<std::pair<unsigned, unsigned>, Operations> queues;
  return queues[{blockIdx.z, threadIdx.x}];
}

}  // namespace

void queue_wgmma(const WgmmaOperation& operation) { get_queue().push_back(operation); }

// The first lane computes the whole warp's results.
void wait_for_wgmma() {
  const Operations operations = std::exchange(get_queue(), {});
  const auto lanes = emulation::exchange_in_warp(&operations);
  for (size_t index = 0; threadIdx.x % 32 == 0 && index < operations.size(); ++index) {
    std::array<Terms, 16> rows{};
    for (int row = 0; row < 16; ++row) rows[row] = read_row(lanes, index, row);
    for (int column = 0; column < 2 * std::ssize(operations[index].d); ++column) {
      const Terms terms = read_column(operations[index], column);
      for (int row = 0; row < 16; ++row) {
        const emulation::FragmentSlot slot = emulation::locate_sum(row, column);
        const WgmmaOperation& owner = get_operation(lanes, slot.lane, index);
        float& sum = owner.d[slot.index];
        sum = add_products(rows[row], terms, owner.accumulate ? sum : 0);
      }
    }
  }
  __syncwarp();
}

}  // namespace kernelgold::cuda
