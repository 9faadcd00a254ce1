// Sums whose masks are not worked out.
//
// Each slot of a ring ciphertext is a pair: a body, which is one coefficient of c0, and a mask,
// which is a shifted copy of c1. Both are linear in the slot's value, so a sum of slots is the sum
// of their bodies and the sum of their masks. The bodies cost one addition a row. The masks would
// cost up to N, so a factored sum keeps only the c1 that it touches and a clear map from their
// slots to its sums. The key holder multiplies each c1 by the secret once, and adds up by that map.
//
// It is the same ciphertext as the explicit sum, with the same bounds. It holds no row, because no
// c1 depends on a value.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "hecache/base/buffer.hpp"
#include "hecache/schemes/rlwe/ciphertext.hpp"

namespace hecache::bgv {

// An immutable array that its copies share. If it has one entry, that stands for every row.
template <class T>
class Sequence {
 public:
  Sequence() = default;
  explicit Sequence(Buffer<T> entries)
      : entries_(std::make_shared<const Buffer<T>>(std::move(entries))) {}
  static Sequence of(std::span<const T> entries) {
    Buffer<T> copy(entries.size());
    std::ranges::copy(entries, copy.begin());
    return Sequence(std::move(copy));
  }
  static Sequence constant(T value) { return of({&value, 1}); }

  // For loops, in which the compiler must see that nothing here changes.
  struct View {
    const T* data;
    std::size_t rows;  // all ones, or 0 for a constant
    T operator[](std::size_t row) const { return data[row & rows]; }
  };
  [[nodiscard]] View view() const { return {entries_->data(), is_constant() ? 0 : ~std::size_t{}}; }
  [[nodiscard]] std::span<const T> span() const { return entries_->span(); }
  [[nodiscard]] bool is_constant() const { return entries_->size() == 1; }
  // Equal for copies of one sequence.
  [[nodiscard]] const void* identity() const { return entries_.get(); }

 private:
  std::shared_ptr<const Buffer<T>> entries_;
};

struct Masks;

// Adds, for each row, its weight times mask `slot` of the source to mask `target`.
struct Link {
  std::shared_ptr<const Masks> source;
  Sequence<std::uint32_t> slots;  // one for each row, and there is a row
  Sequence<std::uint32_t> targets;
  Sequence<std::int64_t> weights;

  [[nodiscard]] std::size_t rows() const { return slots.span().size(); }
};

// The masks of `size` numbers. They are those of a ring ciphertext's slots, or else sums of others.
struct Masks {
  static constexpr unsigned kMaxDepth = 64;

  // Only the c1 of `ciphertext` is ever read or stored.
  Masks(std::size_t count, std::shared_ptr<const rlwe::Ciphertext> ciphertext)
      : size(count), leaf(std::move(ciphertext)) {}
  // Throws CapacityError past kMaxDepth.
  Masks(std::size_t count, std::vector<Link> sums);

  std::size_t size;
  std::shared_ptr<const rlwe::Ciphertext> leaf;
  std::vector<Link> links;
  unsigned depth = 0;  // 0 for a leaf, and otherwise above that of every source
};

// All that `roots` are made of, themselves too, each once and after its own sources.
std::vector<const Masks*> in_order(std::span<const Masks* const> roots);

// A fraction from 0 to 1, as the upper half of a float.
using Share = std::uint16_t;
inline constexpr Share kWholeShare = 0x3f80;
inline double fraction_of(Share share) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(share) << 16U);
}
// Rounded up. Only 0 gives 0, and no other share is below 2^-30.
Share share_of(double fraction);

// Any number of sums. Each may hold the same rows as any other, so their noise is correlated.
class Factored final : public Ciphertext {
 public:
  static constexpr std::size_t kMaxSize = (std::size_t{1} << 31U) - 1;

  Polynomial bodies;
  std::shared_ptr<const Masks> masks;
  // The bounds of sum i are `bounds` times share i. A sum of no rows has the share 0.
  Sequence<Share> shares;

  [[nodiscard]] std::size_t size() const { return bodies.width(); }
  // How many of the sums have a row.
  [[nodiscard]] std::size_t occupied() const;

  // Without the masks, which several ciphertexts may share.
  [[nodiscard]] std::size_t memory() const override {
    return sizeof(*this) + bodies.bytes() + shares.span().size_bytes();
  }
  void wipe() noexcept override { bodies.set_zero(); }
};

// Null for any other ciphertext.
inline const Factored* as_factored(const Ciphertext& any) {
  return dynamic_cast<const Factored*>(&any);
}

// The memory that these masks keep in use.
std::size_t memory_of(std::span<const Masks* const> roots);

}  // namespace hecache::bgv
