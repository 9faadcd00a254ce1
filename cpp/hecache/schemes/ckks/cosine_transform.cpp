// With x = cos(phi), cos(k * phi) is the Chebyshev polynomial T_k(x), so the slots are the values
// of the sum of data[k] * T_k at the roots of T_n. They are found as an NTT finds its values, by
// reducing down a tree of factors:
//
//   T_2h - cos(t) = 2 * (T_h - c) * (T_h + c), where c = cos(t / 2), and
//   T_(h+k) = 2c * T_k - T_(h-k) modulo T_h - c.
//
// Sums are exact. A butterfly has one real product, which is off by under 12: under 4 from its
// rounding, and at most 8 from the cosine's. Since |T_k| <= 1, an error
// reaches a slot at most once, and a slot depends on under n products. In the transpose, an error
// at a node of angle t reaches an output at most 2 / sin(t) times. Over the m nodes of a level that
// adds up to 4m * (1 + ln(m) / 2) < 24m, and over all levels to under 24n.
#include "hecache/schemes/ckks/cosine_transform.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <memory>
#include <stdexcept>

#include "hecache/kernels/modulus.hpp"

namespace hecache::ckks {
namespace {

constexpr std::size_t kLevels = 14;
constexpr Uint128 kQuarterPi = Uint128{0xC90FDAA22168C234} << 64U | 0xC4C6628B80DC1CD1;

// a * b / 2^128, too small by under 3.
Uint128 high_product(Uint128 a, Uint128 b) {
  const auto product = [](Uint128 x, Uint128 y) {
    return Uint128{static_cast<std::uint64_t>(x)} * static_cast<std::uint64_t>(y);
  };
  return product(a >> 64U, b >> 64U) + (product(a >> 64U, b) >> 64U) +
         (product(a, b >> 64U) >> 64U);
}

// 2^128 * cos(pi * a / 4m) to within 16, for 0 < a < 2m, by Taylor's series on (0, pi / 4].
Uint128 cosine(std::size_t a, std::size_t m) {
  const bool as_sine = a > m;
  if (as_sine) a = 2 * m - a;
  const Uint128 x = kQuarterPi / m * a + kQuarterPi % m * a / m;
  const Uint128 square = high_product(x, x);
  Uint128 deficit = 0;  // 1 - cos(x), or 1 - sin(x) / x
  for (unsigned k = as_sine ? 35 : 34; k > 1; k -= 2) {
    deficit = (square - high_product(square, deficit)) / (Uint128{k} * (k - 1));
  }
  return as_sine ? x - high_product(x, deficit) : 0 - deficit;
}

// The `count` bits of x from bit `first`, in their place, over 2^127.
double bits_of(Uint128 x, int first, int count) {
  const auto bits = static_cast<std::uint64_t>(x >> first) & ((std::uint64_t{1} << count) - 1);
  return std::ldexp(static_cast<double>(bits), first - 127);
}

}  // namespace

CosineTransform::CosineTransform(std::size_t size)
    : cosines_(kernels::kWideParts * size), positions_(size) {
  using kernels::cosine_index, kernels::kSubtrees;
  cosines_.wipe();
  // Node i, on a level of m nodes, has the angle pi * angles[i] / 2m, and the children 2i
  // and 2i + 1.
  std::vector<std::size_t> angles(2 * size, 1);
  for (std::size_t node = 1; node < size; ++node) {
    const std::size_t level = std::bit_floor(node);
    const std::size_t across = level / kSubtrees;  // the nodes of one subtree on this level
    const std::size_t subtree = across == 0 ? node : (node - level) / across;
    const std::size_t within = across == 0 ? 0 : across + node % across;
    const Uint128 c = cosine(angles[node], level);
    cosines_[cosine_index(subtree, within, 0)] = bits_of(c, 75, 53);
    cosines_[cosine_index(subtree, within, 1)] = bits_of(c, 22, 53);
    cosines_[cosine_index(subtree, within, 2)] = bits_of(c, 0, 22);
    angles[2 * node] = angles[node];
    angles[2 * node + 1] = 4 * level - angles[node];
  }
  std::vector<std::uint32_t> leaves(2 * size);
  const std::size_t rows = size / kSubtrees;
  for (std::size_t leaf = 0; leaf < size; ++leaf) {
    leaves[angles[size + leaf]] = static_cast<std::uint32_t>(leaf % rows * kSubtrees + leaf / rows);
  }
  std::size_t power = 1;
  for (std::uint32_t& position : positions_) {
    position = leaves[std::min(power, 4 * size - power)];
    power = power * 5 % (4 * size);
  }
}

const CosineTransform& CosineTransform::get(std::size_t size) {
  if (!std::has_single_bit(size) || size < kernels::kSmallestCosineSize ||
      size > std::size_t{1} << kLevels) {
    throw std::invalid_argument("the number of slots must be a power of two from 512 to 16384");
  }
  // No lock that a fork could leave held, and never freed, since threads may outlive main().
  static constinit std::array<std::atomic<const CosineTransform*>, kLevels + 1> built{};
  auto& entry = built.at(static_cast<std::size_t>(std::countr_zero(size)));
  const CosineTransform* known = entry.load();
  if (known != nullptr) return *known;
  std::unique_ptr<const CosineTransform> fresh(new CosineTransform(size));
  return entry.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

// In both directions a node holds at most n times the largest slot, which a butterfly doubles.
int CosineTransform::slot_bits() const { return 125 - std::countr_zero(size()); }

}  // namespace hecache::ckks
