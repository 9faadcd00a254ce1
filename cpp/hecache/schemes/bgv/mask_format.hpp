// The stored form of the masks of factored sums. docs/formats/index.md specifies it.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "hecache/base/bytes.hpp"
#include "hecache/schemes/bgv/bgv.hpp"
#include "hecache/schemes/bgv/factored.hpp"

namespace hecache::bgv {

// Ciphertexts of one size, and once whatever masks they share. The bounds are the caller's to
// store.
void write_factored(Writer& writer, const Scheme& scheme,
                    std::span<const Factored* const> ciphertexts);

// A few bytes can state many sums, or name a long list again. This is what all the maps of one
// column may come to, so that time and memory stay in proportion to the data.
class MapBudget {
 public:
  explicit MapBudget(std::size_t stored_bytes)
      : residues_((std::size_t{1} << 24U) + 64 * stored_bytes), rows_(16 * residues_) {}

  // Both throw CorruptDataError once it is spent.
  void hold(std::size_t residues) { spend(residues_, residues); }
  void visit(std::size_t rows) { spend(rows_, rows); }

 private:
  static void spend(std::size_t& left, std::size_t amount) {
    require_valid(amount <= left, "a sum's map stands for too many rows");
    left -= amount;
  }

  std::size_t residues_;
  std::size_t rows_;
};

std::vector<std::unique_ptr<Factored>> read_factored(Reader& reader, const Scheme& scheme,
                                                     std::size_t ciphertexts, std::size_t size,
                                                     MapBudget& budget);

}  // namespace hecache::bgv
