// The encrypted half of a column. The other half, a map from rows to slots, is in the clear.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "hecache/schemes/bgv/factored.hpp"
#include "hecache/schemes/keys.hpp"

namespace hecache {

struct Part {
  std::unique_ptr<Ciphertext> ciphertext;
  unsigned shift = 0;
};

// `count` numbers. Number i is the sum over the parts of 2^shift times slot i, so a number can be
// wider than a slot. A block with no part is a single zero.
struct Block {
  static constexpr std::size_t kMaxParts = 4096;
  static constexpr unsigned kMaxShift = 8191;

  std::size_t count = 1;
  std::vector<Part> parts;
};

// The parts of a block are all factored sums, or none is. Only a factored block can have more
// numbers than the scheme has slots.
bool is_factored(const Block& block);
// Empty for any other block.
std::vector<const bgv::Factored*> factored_parts(const Block& block);

// Immutable blocks under one key, with their slots numbered one after another.
class Store {
 public:
  Store(Context context, std::vector<std::shared_ptr<const Block>> blocks);

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const Scheme& scheme() const { return *context_.scheme; }
  [[nodiscard]] std::span<const std::shared_ptr<const Block>> blocks() const { return blocks_; }
  // The first slot of a block, or the size after the last.
  [[nodiscard]] std::int64_t start(std::size_t block) const { return starts_[block]; }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(starts_.back()); }
  [[nodiscard]] bool has_factored() const { return has_factored_; }

  // The block of a slot, quickest if that is `guess`. Throws std::invalid_argument if it has none.
  [[nodiscard]] std::size_t block_of(std::int64_t slot, std::size_t guess) const {
    const bool right =
        guess < blocks_.size() && starts_[guess] <= slot && slot < starts_[guess + 1];
    return right ? guess : search(slot);
  }

  struct Summary {
    std::size_t ciphertexts = 0;
    std::size_t memory = 0;
    unsigned widest_shift = 0;
    unsigned depth = 0;       // of the most deeply nested factored sum
    double largest_bits = 0;  // no number is above 2 to this power
    double load = 0;          // of the fullest ciphertext
    double error = 0;         // of the least exact number
  };
  [[nodiscard]] Summary summarize() const;

 private:
  [[nodiscard]] std::size_t search(std::int64_t slot) const;

  Context context_;
  std::vector<std::shared_ptr<const Block>> blocks_;
  std::vector<std::int64_t> starts_;
  bool has_factored_ = false;
};

// The slot of each row: listed, or else consecutive from `first`. A negative slot is none.
struct RowMap {
  const std::int64_t* listed = nullptr;
  std::int64_t first = 0;
  std::size_t size = 0;

  std::int64_t operator[](std::size_t row) const {
    return listed != nullptr ? listed[row] : first + static_cast<std::int64_t>(row);
  }
};

struct Selection {
  const Store* store;
  RowMap rows;
};

// A store that shares just the blocks that these rows touch, each once. `slots` receives the rows'
// slots in it, one selection after another. There must be a selection.
Store gather(std::span<const Selection> selections, std::span<std::int64_t> slots);

}  // namespace hecache
