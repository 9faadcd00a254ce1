// The real half of the canonical embedding, in 128-bit fixed point.
//
// Doubles would not do: the error of a floating-point FFT is 2^-53 of the public bound on the
// values, and the values themselves may be 2^-32 of that bound. Integers also take the same time
// whatever they hold.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hecache/kernels/modulus.hpp"

namespace hecache::ckks {

// Products with the n by n matrix C[j][k] = cos(pi * k * 5^j / 2n) and with its transpose, in
// place. Slot j is kept at position(j). No branch or address depends on the data.
class CosineTransform {
 public:
  // n is a power of two from 2 to 16384. The tables are built once and kept.
  static const CosineTransform& get(std::size_t size);

  [[nodiscard]] std::size_t size() const { return positions_.size(); }
  [[nodiscard]] std::size_t position(std::size_t slot) const { return positions_[slot]; }
  // On either side of a transform, no slot's magnitude may pass 2^slot_bits().
  [[nodiscard]] int slot_bits() const;

  // Slot j becomes the sum over k of C[j][k] * data[k], to within 12n.
  void to_slots(std::span<Int128> data) const;
  // data[k] becomes the sum over j of C[j][k] * slot j, to within 288n.
  void from_slots(std::span<Int128> data) const;

 private:
  explicit CosineTransform(std::size_t size);

  std::vector<Uint128> cosines_;  // times 2^128; node i has the children 2i and 2i + 1
  std::vector<std::uint32_t> positions_;
};

}  // namespace hecache::ckks
