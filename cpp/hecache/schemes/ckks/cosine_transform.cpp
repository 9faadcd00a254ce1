// With x = cos(phi), cos(k * phi) is the Chebyshev polynomial T_k(x), so the slots are the values
// of the sum of data[k] * T_k at the roots of T_n. They are found as an NTT finds its values, by
// reducing down a tree of factors:
//
//   T_2h - cos(t) = 2 * (T_h - c) * (T_h + c), where c = cos(t / 2), and
//   T_(h+k) = 2c * T_k - T_(h-k) modulo T_h - c.
//
// That is one real product a butterfly, and each is off by under 12. Since |T_k| <= 1, an error
// reaches a slot at most once, and a slot depends on under n products. In the transpose, an error
// at a node of angle t reaches an output at most 2 / sin(t) times. Over the m nodes of a level that
// adds up to 4m * (1 + ln(m) / 2) < 24m, and over all levels to under 24n.
#include "hecache/schemes/ckks/cosine_transform.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <memory>
#include <stdexcept>
#include <utility>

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

// The same for `a` in two's complement. All sums wrap, so that a wrong key is no overflow.
Uint128 times(Uint128 a, Uint128 cosine) {
  const std::uint64_t sign = sign_mask(static_cast<std::uint64_t>(a >> 64U));
  return high_product(a, cosine) - (cosine & (Uint128{sign} << 64U | sign));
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

Uint128* words_of(std::span<Int128> data, std::size_t size) {
  if (data.size() != size) throw std::invalid_argument("the transform has another length");
  return reinterpret_cast<Uint128*>(data.data());
}

}  // namespace

CosineTransform::CosineTransform(std::size_t size) : cosines_(size), positions_(size) {
  // Node i, on a level of m nodes, has the angle pi * angles[i] / 2m.
  std::vector<std::size_t> angles(2 * size, 1);
  for (std::size_t node = 1; node < size; ++node) {
    const std::size_t level = std::bit_floor(node);
    cosines_[node] = cosine(angles[node], level);
    angles[2 * node] = angles[node];
    angles[2 * node + 1] = 4 * level - angles[node];
  }
  std::vector<std::uint32_t> leaves(2 * size);
  for (std::uint32_t leaf = 0; leaf < size; ++leaf) leaves[angles[size + leaf]] = leaf;
  std::size_t power = 1;
  for (std::uint32_t& position : positions_) {
    position = leaves[std::min(power, 4 * size - power)];
    power = power * 5 % (4 * size);
  }
}

const CosineTransform& CosineTransform::get(std::size_t size) {
  if (!std::has_single_bit(size) || size < 2 || size > std::size_t{1} << kLevels) {
    throw std::invalid_argument("the number of slots must be a power of two from 2 to 16384");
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

void CosineTransform::to_slots(std::span<Int128> data) const {
  Uint128* const all = words_of(data, size());
  for (std::size_t nodes = 1, half = size() / 2; half > 0; nodes *= 2, half /= 2) {
    for (std::size_t node = 0; node < nodes; ++node) {
      Uint128* const low = all + 2 * half * node;
      Uint128* const high = low + half;
      const Uint128 c = cosines_[nodes + node];
      const auto butterfly = [&](std::size_t k, Uint128 product) {
        high[k] = low[k] - product;
        low[k] += product;
      };
      for (std::size_t k = 1; k < half; ++k) low[k] -= high[half - k];
      butterfly(0, times(high[0], c));
      for (std::size_t k = 1; k < half; ++k) butterfly(k, times(2 * high[k], c));
    }
  }
}

void CosineTransform::from_slots(std::span<Int128> data) const {
  Uint128* const all = words_of(data, size());
  for (std::size_t nodes = size() / 2, half = 1; nodes > 0; nodes /= 2, half *= 2) {
    for (std::size_t node = 0; node < nodes; ++node) {
      Uint128* const low = all + 2 * half * node;
      Uint128* const high = low + half;
      const Uint128 c = cosines_[nodes + node];
      const auto difference = [&](std::size_t k) {
        return std::exchange(low[k], low[k] + high[k]) - high[k];
      };
      high[0] = times(difference(0), c);
      for (std::size_t k = 1; k < half; ++k) high[k] = times(2 * difference(k), c);
      for (std::size_t k = 1; k < half; ++k) high[half - k] -= low[k];
    }
  }
}

}  // namespace hecache::ckks
