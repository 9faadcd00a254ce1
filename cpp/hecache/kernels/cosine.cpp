#include "hecache/kernels/cosine.hpp"

#include <bit>
#include <cmath>
#include <stdexcept>

#include "hecache/kernels/dispatch.hpp"

namespace hecache::kernels {
namespace {

std::size_t cosine_size(std::span<double> planes, std::span<const double> table) {
  const std::size_t size = table.size() / kWideParts;
  if (!std::has_single_bit(size) || size < kSmallestCosineSize ||
      planes.size() != planes_size(size)) {
    throw std::invalid_argument("the planes and the table do not make a cosine transform");
  }
  return size;
}

}  // namespace

void cosines_from_slots(std::span<double> planes, std::span<const double> table) {
  const std::size_t size = cosine_size(planes, table);
  current_set().stream.cosines_from_slots(planes.data(), plane_stride(size), size, table.data());
}

void cosines_to_slots(std::span<double> planes, std::span<const double> table) {
  const std::size_t size = cosine_size(planes, table);
  current_set().stream.cosines_to_slots(planes.data(), plane_stride(size), size, table.data());
}

void round_wide(std::span<std::int64_t> out, std::span<const double> planes, std::size_t count,
                unsigned shift) {
  const std::size_t stride = planes.size() / kWideParts;
  if (shift > 125 || stride < count || out.size() != wide_digits(shift) * count) {
    throw std::invalid_argument("the digits do not match the wide numbers");
  }
  current_set().stream.round_wide(out.data(), planes.data(), stride, count, wide_digits(shift),
                                  std::ldexp(1.0, static_cast<int>(shift)));
}

}  // namespace hecache::kernels
