#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "hecache/caches/paper_cache.hpp"

namespace hecache {

// A cache that builds a value from reused encryptions of the powers of a radix, its pivots.
class RadixCache : public PaperCache {
 public:
  struct Powers {
    std::uint32_t radix;
    std::size_t whole;     // pivots from 1 up; the last is at most 2^53
    std::size_t fraction;  // pivots below 1, down to 2^-52; none on an exact scheme
    std::size_t copies;    // of each
  };

  [[nodiscard]] std::unique_ptr<Ciphertext> encrypt(const Message& message) const final;

 protected:
  // A sum and a difference of pivots. Those to be subtracted are summed apart, so that one negation
  // serves them all and the value's sign as well.
  struct Terms {
    std::unique_ptr<Ciphertext> added;
    std::unique_ptr<Ciphertext> subtracted;
  };

  // `uses` is the most times that one encryption takes one power. With `reused_zero`, the table
  // also holds an encryption of zero.
  RadixCache(const std::shared_ptr<const Key>& key, const Form& form, const Powers& powers,
             std::size_t uses, bool reused_zero);

  // The terms of a magnitude, whose digits[i] belongs to position `first` + i. Position 0 is the
  // finest pivot.
  [[nodiscard]] virtual Terms gather(std::span<const std::uint32_t> digits,
                                     std::size_t first) const = 0;

  [[nodiscard]] const Powers& powers() const { return powers_; }
  // `sum` may be null, which is an empty sum.
  void add_pivot(std::unique_ptr<Ciphertext>& sum, std::size_t position,
                 std::size_t which = 0) const;
  [[nodiscard]] std::unique_ptr<Ciphertext> reused_zero() const;

 private:
  void set_imported_bounds(std::size_t uses);
  [[nodiscard]] std::unique_ptr<Ciphertext> combine(Terms terms, bool negative) const;

  Powers powers_;
  double largest_;
  // Those of every result: the worst over all values and all coins.
  Bounds integer_bounds_;
  Bounds real_bounds_;
};

}  // namespace hecache
