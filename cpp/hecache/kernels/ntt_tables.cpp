#include "hecache/kernels/ntt_tables.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "hecache/kernels/dispatch.hpp"

namespace hecache {
namespace {

constexpr std::size_t kSmallestSize = 1024;
constexpr std::size_t kLargestSize = 32768;
constexpr std::size_t kCacheLine = 64;

void require_roots(std::size_t size, const Modulus& q) {
  if (!std::has_single_bit(size) || size >= q.value() || q.value() % (2 * size) != 1 ||
      !q.is_prime()) {
    throw std::invalid_argument(
        "there is no transform of size " + std::to_string(size) + " modulo " +
        std::to_string(q.value()) +
        "; it needs a power of two, and a prime that is 1 modulo twice that");
  }
}

// An order that divides the power of two 2 * size, but not size, is 2 * size.
bool is_primitive(std::uint64_t root, std::size_t size, const Modulus& q) {
  return q.power(root, size) == q.value() - 1;
}

// Entry i is root^bit_reverse(i). Setting bit m of an index adds size / 2m to its exponent.
std::vector<std::uint64_t> reversed_powers(std::uint64_t root, std::size_t size, const Modulus& q) {
  std::vector<std::uint64_t> powers(size, 1);
  for (std::size_t m = 1; m < size; m *= 2) {
    const std::uint64_t step = q.power(root, size / (2 * m));
    for (std::size_t i = 0; i < m; ++i) powers[m + i] = q.multiply(powers[i], step);
  }
  return powers;
}

// The rows of a MaskLookup. A node with the twiddle w works modulo Y - w^2, where Y is
// X^(size / 8), so there bit j of a byte stands for -w^2j.
std::vector<std::uint64_t> mask_residues(std::uint64_t root, std::size_t size, const Modulus& q,
                                         std::size_t lanes) {
  using kernels::kMaskRow, kernels::kMaskRows;
  const std::vector<std::uint64_t> twiddles = reversed_powers(root, size, q);
  std::vector<std::uint64_t> rows(2 * kMaskRows * kMaskRow);
  for (std::size_t node = 0; node < kMaskRow; ++node) {
    const std::uint64_t twiddle = twiddles[kMaskRow + node];
    const std::size_t first = 2 * kMaskRows * (node - node % lanes) + node % lanes;
    std::uint64_t term = q.value() - 1;
    for (std::size_t bit = 1; bit < kMaskRows; bit *= 2) {
      for (const std::size_t table : {std::size_t{0}, kMaskRows}) {
        for (std::size_t row = table; row < table + bit; ++row) {
          rows[first + (row + bit) * lanes] = q.add(rows[first + row * lanes], term);
        }
        term = q.multiply(term, twiddle);
      }
    }
  }
  return rows;
}

// The twiddles of a MaskLookup.
std::vector<std::uint64_t> powers_in_lanes(std::uint64_t root, std::size_t size, const Modulus& q,
                                           std::size_t lanes) {
  constexpr std::size_t kTrees = 2 * kernels::kMaskRow;
  const std::vector<std::uint64_t> twiddles = reversed_powers(root, size, q);
  const std::size_t run = size / kTrees;
  std::vector<std::uint64_t> out(size);
  for (std::size_t tree = 0; tree < kTrees; ++tree) {
    const std::size_t parent = tree / 2;
    const std::size_t lane = parent % lanes;
    const std::size_t first = (2 * (parent - lane) + tree % 2 * lanes) * run + lane;
    for (std::size_t nodes = 1; nodes < run; nodes *= 2) {
      for (std::size_t i = 0; i < nodes; ++i) {
        out[first + (nodes + i) * lanes] = twiddles[(kTrees + tree) * nodes + i];
      }
    }
  }
  return out;
}

// One table of factors, for one kernel set.
class LazyTwiddles {
 public:
  template <class MakeResidues>
  kernels::Twiddles get(const kernels::KernelSet& set, const Modulus& q, MakeResidues residues) {
    std::call_once(once_, [&] { encode(residues(), kernels::products_for(q, set), q); });
    return twiddles_;
  }

 private:
  void encode(const std::vector<std::uint64_t>& residues, const kernels::ProductKernels& products,
              const Modulus& q) {
    const std::size_t size = residues.size();
    storage_.resize(2 * size + kCacheLine / sizeof(std::uint64_t));
    void* start = storage_.data();
    std::size_t space = storage_.size() * sizeof(std::uint64_t);
    auto* values = static_cast<std::uint64_t*>(
        std::align(kCacheLine, 2 * size * sizeof(std::uint64_t), start, space));
    std::uint64_t* fractions = values + size;

    const kernels::Prime prime = kernels::as_prime(q);
    for (std::size_t i = 0; i < size; ++i) {
      const kernels::Factor factor = products.encode(kernels::as_factor(residues[i], q), prime);
      values[i] = factor.value;
      fractions[i] = factor.fraction;
    }
    twiddles_ = {values, fractions};
  }

  std::once_flag once_;
  std::vector<std::uint64_t> storage_;
  kernels::Twiddles twiddles_{};
};

}  // namespace

struct NttTables::Encodings {
  std::array<LazyTwiddles, kernels::kIsaCount> forward;
  std::array<LazyTwiddles, kernels::kIsaCount> inverse;
  std::array<LazyTwiddles, kernels::kIsaCount> half;
  std::array<LazyTwiddles, kernels::kIsaCount> mask;
  std::array<LazyTwiddles, kernels::kIsaCount> mask_twiddles;
};

NttTables::NttTables(std::size_t size, const Modulus& q, std::uint64_t root)
    : size_(size), q_(q), root_(root), encodings_(std::make_shared<Encodings>()) {
  if (size < kSmallestSize || size > kLargestSize || !std::has_single_bit(size)) {
    throw std::invalid_argument("the ring size must be a power of two from 1024 to 32768, not " +
                                std::to_string(size));
  }
  require_roots(size, q);
  if (root >= q.value() || !is_primitive(root, size, q)) {
    throw std::invalid_argument(std::to_string(root) + " is not a root of unity of order " +
                                std::to_string(2 * size) + " modulo " + std::to_string(q.value()));
  }
}

kernels::Twiddles NttTables::forward_twiddles(const kernels::KernelSet& set) const {
  return encodings_->forward[static_cast<std::size_t>(set.isa)].get(
      set, q_, [this] { return reversed_powers(root_, size_, q_); });
}

kernels::Twiddles NttTables::inverse_twiddles(const kernels::KernelSet& set) const {
  return encodings_->inverse[static_cast<std::size_t>(set.isa)].get(set, q_, [this] {
    std::vector<std::uint64_t> powers = reversed_powers(q_.inverse(root_), size_, q_);
    powers[0] = q_.inverse(size_);
    powers[1] = q_.multiply(powers[1], powers[0]);
    return powers;
  });
}

// The forward twiddle of node 1, and then those from node 2 down as a tree of their own.
kernels::Twiddles NttTables::half_twiddles(const kernels::KernelSet& set) const {
  return encodings_->half[static_cast<std::size_t>(set.isa)].get(set, q_, [this] {
    std::vector<std::uint64_t> powers = reversed_powers(root_, size_, q_);
    powers[0] = powers[1];
    for (std::size_t node = 1; node < size_ / 2; ++node) {
      powers[node] = powers[node + std::bit_floor(node)];
    }
    powers.resize(size_ / 2);
    return powers;
  });
}

const std::uint64_t* NttTables::mask_rows(const kernels::KernelSet& set) const {
  const auto residues = [&] {
    return mask_residues(root_, size_, q_, kernels::products_for(q_, set).mask_lanes);
  };
  return encodings_->mask[static_cast<std::size_t>(set.isa)].get(set, q_, residues).values;
}

kernels::Twiddles NttTables::mask_twiddles(const kernels::KernelSet& set) const {
  return encodings_->mask_twiddles[static_cast<std::size_t>(set.isa)].get(set, q_, [&] {
    return powers_in_lanes(root_, size_, q_, kernels::products_for(q_, set).mask_lanes);
  });
}

std::uint64_t smallest_root(std::size_t size, const Modulus& q) {
  require_roots(size, q);
  // Every quadratic non-residue gives a primitive root, and the others are its odd powers.
  std::uint64_t root = 1;
  for (std::uint64_t base = 2; !is_primitive(root, size, q); ++base) {
    root = q.power(base, (q.value() - 1) / (2 * size));
  }
  const std::uint64_t square = q.multiply(root, root);
  std::uint64_t smallest = root;
  for (std::size_t i = 1; i < size; ++i) {
    root = q.multiply(root, square);
    smallest = std::min(smallest, root);
  }
  return smallest;
}

}  // namespace hecache
