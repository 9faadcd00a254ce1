#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "hecache/base/buffer.hpp"

namespace hecache {

// One row of residues, a limb, for each prime of a ring. Whether they are coefficients or
// transformed is for the owner to know. They start uninitialised.
template <bool kSecret>
class BasicPolynomial {
 public:
  BasicPolynomial() = default;
  BasicPolynomial(std::size_t limbs, std::size_t width) : words_(limbs * width), width_(width) {}

  // Residues in a limb: the ring size, or fewer if only the first coefficients are kept.
  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] std::size_t limbs() const { return empty() ? 0 : words_.size() / width_; }
  [[nodiscard]] std::size_t bytes() const { return words_.bytes(); }
  [[nodiscard]] bool empty() const { return words_.empty(); }

  std::span<std::uint64_t> limb(std::size_t i) { return words_.span().subspan(i * width_, width_); }
  [[nodiscard]] std::span<const std::uint64_t> limb(std::size_t i) const {
    return words_.span().subspan(i * width_, width_);
  }

  void set_zero() noexcept { words_.wipe(); }
  void forget() noexcept { memory::forget(words_.data(), words_.bytes()); }

 private:
  Buffer<std::uint64_t, kSecret> words_;
  std::size_t width_ = 0;
};

using Polynomial = BasicPolynomial<false>;
using SecretPolynomial = BasicPolynomial<true>;

}  // namespace hecache
