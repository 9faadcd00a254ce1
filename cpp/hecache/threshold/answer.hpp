// What the parties are asked to open.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hecache/base/job.hpp"
#include "hecache/columns/store.hpp"
#include "hecache/schemes/bgv/bgv.hpp"
#include "hecache/schemes/rlwe/keys.hpp"
#include "hecache/threshold/messages.hpp"

namespace hecache::threshold {

// The coefficients of some stores: one for each number of each ciphertext, apart from dropped slots
// and sums of no rows. They are distinct, and ordered by their bodies. A sum has the same body
// whether it is factored or explicit, so the parties need not hold the answer in one form.
class Answer {
 public:
  static constexpr std::size_t kMaxSize = std::size_t{1} << 26U;
  static constexpr std::uint32_t kNone = 0xffffffff;

  struct Entry {
    const Ciphertext* ciphertext;
    std::vector<std::uint32_t> places;  // each slot's coefficient, or kNone
  };

  // `context` is BGV's, and the stores must outlive this. Throws WrongKeyError for a store under
  // another key, and CapacityError past kMaxSize.
  Answer(const Context& context, std::span<const Store> stores);

  [[nodiscard]] std::size_t size() const { return bodies_.width(); }
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] const Polynomial& bodies() const { return bodies_; }
  // The largest Bounds::noise.
  [[nodiscard]] double noise() const { return noise_; }
  // `layout` is whatever else tells this answer from others.
  [[nodiscard]] Digest digest(Bytes layout) const;
  // Each coefficient's mask times `factor`, which is transformed.
  [[nodiscard]] SecretPolynomial products(const SecretPolynomial& factor, Job& job) const;

 private:
  const Ring& ring_;
  std::vector<Entry> entries_;
  Polynomial bodies_;
  double noise_ = 0;
};

// For each slot of a store under this key, whether one of its coefficients is seen to come from a
// single row. That goes by the noise bound and the map, so once a sum is no longer factored, a row
// of weight w passes for w rows. A hidden query could be any row, and so counts as one.
void find_single_rows(const rlwe::PublicKey& key, const Store& store, std::span<bool> out);

}  // namespace hecache::threshold
