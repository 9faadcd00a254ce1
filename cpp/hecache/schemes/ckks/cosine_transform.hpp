// The real half of the canonical embedding, on integers of 126 bits.
//
// Doubles would not do: the error of a floating-point FFT is 2^-53 of the public bound on the
// values, and the values themselves may be 2^-32 of that bound. So a number is three doubles, as
// kernels/cosine.hpp has it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hecache/base/buffer.hpp"
#include "hecache/kernels/cosine.hpp"

namespace hecache::ckks {

// The room for one transform, which starts uninitialised. Slots and coefficients overlap.
class Planes {
 public:
  explicit Planes(std::size_t size) : size_(size), all_(kernels::planes_size(size)) {}

  std::span<double> all() { return all_; }
  // Each number is the sum of its three parts.
  std::span<double> slots(std::size_t part) {
    return all().subspan(part * kernels::plane_stride(size_), size_);
  }
  std::span<double> coefficients(std::size_t part) { return slots(part + 1); }
  std::span<double> coefficients() { return all().subspan(kernels::plane_stride(size_)); }

 private:
  std::size_t size_;
  SecretBuffer<double> all_;
};

// Products with the n by n matrix C[j][k] = cos(pi * k * 5^j / 2n) and with its transpose, in
// place. Slot j is kept at position(j). No branch or address depends on the data.
class CosineTransform {
 public:
  // n is a power of two from 512 to 16384. The tables are built once and kept.
  static const CosineTransform& get(std::size_t size);

  [[nodiscard]] std::size_t size() const { return positions_.size(); }
  [[nodiscard]] std::size_t position(std::size_t slot) const { return positions_[slot]; }
  // On either side of a transform, no slot's magnitude may pass 2^slot_bits().
  [[nodiscard]] int slot_bits() const;

  // Slot j becomes the sum over k of C[j][k] * coefficient k, to within 12n. Parts are rounded to
  // integers first.
  void to_slots(Planes& planes) const { kernels::cosines_to_slots(planes.all(), cosines_); }
  // Coefficient k becomes the sum over j of C[j][k] * slot j, to within 288n. Only the first two
  // parts of a slot count, and they are rounded likewise.
  void from_slots(Planes& planes) const { kernels::cosines_from_slots(planes.all(), cosines_); }

 private:
  explicit CosineTransform(std::size_t size);

  Buffer<double> cosines_;
  std::vector<std::uint32_t> positions_;
};

}  // namespace hecache::ckks
