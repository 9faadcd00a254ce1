// The kernels of cosine.hpp. They need Simd::Reals, and use Simd::fused(a, b, c), which is a * b +
// c with one rounding, if there is one.
//
// The parts of a number are multiples of 2^76, 2^38 and 1, with room to spare, so sums are exact
// and need no carry. The idea is from van der Hoeven and Lecerf, "Faster FFTs in medium precision".
//
// Let G bound the two lower parts, in units of the part above. A product by at most 2 leaves under
// 2G + 3, so a layer leaves under 6G + 3. Numbers go in with G at most 3/2, and carrying leaves
// 1/2, so four layers on G is under 2^12. A part is then under 2^50 of its own units, which both
// a double and kRounder can hold.
#pragma once

#include "hecache/kernels/generic/decimals.hpp"
#include "hecache/kernels/generic/lanes.hpp"
#include "hecache/kernels/generic/shuffles.hpp"
#include "hecache/kernels/kernel_set.hpp"

namespace hecache::kernels {
namespace {

template <class Simd>
struct WideNumbers {
  using Reals = typename Simd::Reals;

  static constexpr double kHighUnit = 0x1p76;
  static constexpr double kMiddleUnit = 0x1p38;

  struct Split {
    Reals rounded;
    Reals rest;
  };

  static Split split(Reals x, double unit) {
    const Reals rounded = (x + kRounder * unit) - kRounder * unit;
    return {rounded, x - rounded};
  }

  // From any three doubles, each rounded to an integer.
  static WideNumbers from_terms(WideNumbers terms) {
    return from_term(terms.high) + from_term(terms.middle) + from_term(terms.low);
  }
  static WideNumbers from_term(Reals x) {
    const Split top = split(x, kHighUnit);
    const Split next = split(top.rest, kMiddleUnit);
    return {top.rounded, next.rounded, split(next.rest, 1).rounded};
  }

  friend WideNumbers operator+(WideNumbers a, WideNumbers b) {
    return {a.high + b.high, a.middle + b.middle, a.low + b.low};
  }
  friend WideNumbers operator-(WideNumbers a, WideNumbers b) {
    return {a.high - b.high, a.middle - b.middle, a.low - b.low};
  }

  [[nodiscard]] WideNumbers carried() const {
    const Split lowest = split(low, kMiddleUnit);
    const Split next = split(middle + lowest.rounded, kHighUnit);
    return {high + next.rounded, next.rest, lowest.rest};
  }

  [[nodiscard]] WideNumbers halved() const { return {high * 0.5, middle * 0.5, low * 0.5}; }

  // By an entry of the table, or half of one. Five sums with the rounder each lose 1/2. The terms
  // left out and the other roundings come to under 1, so the product is off by under 4.
  [[nodiscard]] WideNumbers times(WideNumbers factor) const {
    const Split top = split_product(high, factor.high, kHighUnit);
    const Split a = split(top.rest, kMiddleUnit);
    const Split b = split_product(high, factor.middle, kMiddleUnit);
    const Split c = split_product(middle, factor.high, kMiddleUnit);
    Reals lowest = add_product(low, factor.high, Reals{} + kRounder);
    lowest = add_product(middle, factor.middle, lowest);
    lowest = add_product(high, factor.low, lowest);
    lowest = (lowest + (b.rest + c.rest)) + a.rest;
    return {top.rounded, (b.rounded + c.rounded) + a.rounded, lowest - kRounder};
  }

  Reals high;
  Reals middle;
  Reals low;

 private:
  static constexpr bool kFused = requires(Reals x) { Simd::fused(x, x, x); };

  static Reals add_product(Reals a, Reals b, Reals sum) {
    if constexpr (kFused) {
      return Simd::fused(a, b, sum);
    } else {
      return a * b + sum;
    }
  }

  // The rest is rounded once, and so is exact if it fits a double.
  static Split split_product(Reals a, Reals b, double unit) {
    if constexpr (kFused) {
      const Reals rounded = Simd::fused(a, b, Reals{} + kRounder * unit) - kRounder * unit;
      return {rounded, Simd::fused(a, b, -rounded)};
    } else {
      // Dekker's product: halves of 26 bits multiply exactly.
      const auto [a1, a0] = halves(a);
      const auto [b1, b0] = halves(b);
      const Reals product = a * b;
      const Split rough = split(product, unit);
      return {rough.rounded, rough.rest + (((a1 * b1 - product) + a1 * b0 + a0 * b1) + a0 * b0)};
    }
  }

  static Split halves(Reals x) {
    const Reals spread = x * (0x1p27 + 1);
    const Reals top = spread - (spread - x);
    return {top, x - top};
  }
};

template <class Simd>
class Cosines {
 public:
  static void from_slots(double* planes, std::size_t stride, std::size_t size,
                         const double* table) {
    const At slots{planes, stride};
    const std::size_t rows = size / kSubtrees;
    unsigned layer = 0;
    for (std::size_t row = 0; row < rows; row += kRowsInCache) {
      enter<false>(slots.after(row * kSubtrees), kRowsInCache * kSubtrees);
      layer = 0;
      for (std::size_t half = 1; half < kRowsInCache; half *= 2) {
        subtree_layer<false>(slots, rows, row, kRowsInCache, half, table, layer++);
      }
    }
    for (std::size_t half = kRowsInCache; half < rows; half *= 2) {
      subtree_layer<false>(slots, rows, 0, rows, half, table, layer++);
    }
    const At coefficients = slots.after(stride);
    for (std::size_t part = kWideParts; part-- > 0;) {
      transpose(coefficients.data + part * stride, planes + part * stride, rows, kSubtrees);
    }
    for (std::size_t half = rows; half < size; half *= 2) {
      top_layer<false>(coefficients, size, half, table, layer++);
    }
  }

  static void to_slots(double* planes, std::size_t stride, std::size_t size, const double* table) {
    const At slots{planes, stride};
    const std::size_t rows = size / kSubtrees;
    const At coefficients = slots.after(stride);
    enter<true>(coefficients, size);
    unsigned layer = 0;
    for (std::size_t half = size / 2; half >= rows; half /= 2) {
      top_layer<true>(coefficients, size, half, table, layer++);
    }
    for (std::size_t part = 0; part < kWideParts; ++part) {
      transpose(planes + part * stride, coefficients.data + part * stride, kSubtrees, rows);
    }
    for (std::size_t half = rows / 2; half >= kRowsInCache; half /= 2) {
      subtree_layer<true>(slots, rows, 0, rows, half, table, layer++);
    }
    for (std::size_t row = 0; row < rows; row += kRowsInCache) {
      unsigned next = layer;
      for (std::size_t half = kRowsInCache / 2; half > 0; half /= 2) {
        subtree_layer<true>(slots, rows, row, kRowsInCache, half, table, next++);
      }
    }
  }

  // Each part gives up a multiple of the digit's unit, and keeps at most half of that unit.
  [[gnu::flatten]] static void round(std::int64_t* out, const double* planes, std::size_t stride,
                                     std::size_t count, std::size_t digits, double unit) {
    constexpr auto kRadix = static_cast<double>(std::uint64_t{1} << kWideDigitBits);
    for_each_block<Simd>(count, [&](auto block) {
      Reals parts[kWideParts];
      each<kWideParts>(
          [&](std::size_t i) { parts[i] = reinterpret<Reals>(block.read(planes + i * stride)); });
      const auto take = [&](double step) {
        Reals sum{};
        each<kWideParts>([&](std::size_t i) {
          const auto [rounded, rest] = Wide::split(parts[i], step);
          sum += rounded;
          parts[i] = rest;
        });
        return sum;
      };
      const auto in_steps = [](Reals x, double step) {
        return reinterpret<Words>(x + kRounder * step) -
               reinterpret<std::uint64_t>(kRounder * step);
      };
      const auto cut = [&](std::size_t digit, double step) {
        if (digit < digits) block.write(out + digit * count, in_steps(take(step), step));
      };
      cut(2, unit * kRadix * kRadix);
      cut(1, unit * kRadix);
      const Words whole = in_steps(take(unit), unit);
      block.write(out, whole + in_steps(parts[0] + parts[1] + parts[2], unit));
    });
  }

 private:
  using Wide = WideNumbers<Simd>;
  using Reals = typename Simd::Reals;
  using Words = typename Simd::Words;

  static constexpr std::size_t kWidth = Simd::kWidth;
  static constexpr unsigned kCarryPeriod = 4;
  // The layers within this many rows of the subtrees go one after another, in the first cache.
  static constexpr std::size_t kRowsInCache = kSmallestCosineSize / kSubtrees;

  struct At {
    [[nodiscard]] Wide read() const {
      return {load<Reals>(data), load<Reals>(data + stride), load<Reals>(data + 2 * stride)};
    }
    template <bool kCarry>
    [[nodiscard]] Wide operand() const {
      return kCarry ? read().carried() : read();
    }
    void write(Wide x) const {
      store(data, x.high);
      store(data + stride, x.middle);
      store(data + 2 * stride, x.low);
    }
    [[nodiscard]] At after(std::size_t count) const { return {data + count, stride}; }

    double* data;
    std::size_t stride;
  };

  template <bool kThreeTerms>
  [[gnu::flatten]] static void enter(At all, std::size_t count) {
    for (std::size_t i = 0; i < count; i += kWidth) {
      const Wide terms = all.after(i).read();
      all.after(i).write(kThreeTerms ? Wide::from_terms(terms)
                                     : Wide::from_term(terms.high) + Wide::from_term(terms.middle));
    }
  }

  // The butterfly of k = 0, which has the cosine and not twice it.
  template <bool kToSlots>
  static void first_butterfly(Wide& low, Wide& high, Wide factor) {
    const Wide product = (kToSlots ? high : low - high).times(factor.halved());
    const Wide sum = low + (kToSlots ? product : high);
    high = kToSlots ? low - product : product;
    low = sum;
  }

  // The butterflies of k and j = half - k, which may be the same. `mirror` lines up their lanes.
  template <bool kToSlots, bool kCarry>
  static void butterflies(At k, At j, std::size_t gap, Wide factor, auto mirror) {
    const Wide low_k = k.template operand<kCarry>();
    const Wide high_k = k.after(gap).template operand<kCarry>();
    const Wide low_j = j.template operand<kCarry>();
    const Wide high_j = j.after(gap).template operand<kCarry>();
    if constexpr (kToSlots) {
      const auto finish = [&](At at, Wide low, Wide product) {
        at.write(low + product);
        at.after(gap).write(low - product);
      };
      finish(k, low_k - mirror(high_j), high_k.times(factor));
      finish(j, low_j - mirror(high_k), high_j.times(factor));
    } else {
      const Wide sum_k = low_k + high_k;
      const Wide sum_j = low_j + high_j;
      const Wide difference_k = low_k - high_k;
      const Wide difference_j = low_j - high_j;
      k.write(sum_k);
      j.write(sum_j);
      k.after(gap).write(difference_k.times(factor) - mirror(sum_j));
      j.after(gap).write(difference_j.times(factor) - mirror(sum_k));
    }
  }

  static bool carries(unsigned layer) { return layer % kCarryPeriod == 0 && layer != 0; }

  // One layer of `count` rows from `first`. A row has one number of each subtree.
  template <bool kToSlots, bool kCarry = false>
  [[gnu::flatten, gnu::noinline]] static void subtree_layer(At all, std::size_t rows,
                                                            std::size_t first, std::size_t count,
                                                            std::size_t half, const double* table,
                                                            unsigned layer) {
    if constexpr (!kCarry) {
      if (carries(layer)) {
        subtree_layer<kToSlots, true>(all, rows, first, count, half, table, layer);
        return;
      }
    }
    const auto same = [](Wide x) { return x; };
    const std::size_t gap = half * kSubtrees;
    table += (rows + first) / (2 * half) * kWideParts * kSubtrees;
    for (std::size_t row = first; row < first + count; row += 2 * half) {
      for (std::size_t subtree = 0; subtree < kSubtrees; subtree += kWidth) {
        const Wide factor{load<Reals>(table + subtree), load<Reals>(table + kSubtrees + subtree),
                          load<Reals>(table + 2 * kSubtrees + subtree)};
        const At node = all.after(row * kSubtrees + subtree);
        Wide low = node.template operand<kCarry>();
        Wide high = node.after(gap).template operand<kCarry>();
        first_butterfly<kToSlots>(low, high, factor);
        node.write(low);
        node.after(gap).write(high);
        if (half == 1) continue;
        for (std::size_t k = kSubtrees; k < gap / 2; k += kSubtrees) {
          butterflies<kToSlots, kCarry>(node.after(k), node.after(gap - k), gap, factor, same);
        }
        butterflies<kToSlots, kCarry>(node.after(gap / 2), node.after(gap / 2), gap, factor, same);
      }
      table += kWideParts * kSubtrees;
    }
  }

  // A layer above the subtrees, in natural order. The last two registers of a node share k =
  // half / 2, and both give it the same value.
  template <bool kToSlots, bool kCarry = false>
  [[gnu::flatten, gnu::noinline]] static void top_layer(At all, std::size_t size, std::size_t half,
                                                        const double* table, unsigned layer) {
    if constexpr (!kCarry) {
      if (carries(layer)) {
        top_layer<kToSlots, true>(all, size, half, table, layer);
        return;
      }
    }
    const auto mirror = [](Wide x) {
      return Wide{reverse_lanes(x.high), reverse_lanes(x.middle), reverse_lanes(x.low)};
    };
    table += size / (2 * half);
    for (std::size_t start = 0; start < size; start += 2 * half, ++table) {
      const Wide factor{Reals{} + table[0], Reals{} + table[kSubtrees],
                        Reals{} + table[2 * kSubtrees]};
      const At node = all.after(start);
      Wide low = node.template operand<kCarry>();
      Wide high = node.after(half).template operand<kCarry>();
      first_butterfly<kToSlots>(low, high, factor);
      for (std::size_t k = 1; k < half / 2; k += kWidth) {
        butterflies<kToSlots, kCarry>(node.after(k), node.after(half - k - (kWidth - 1)), half,
                                      factor, mirror);
      }
      write_first_lane(node, low);
      write_first_lane(node.after(half), high);
    }
  }

  static void write_first_lane(At at, Wide x) {
    at.data[0] = x.high[0];
    at.data[at.stride] = x.middle[0];
    at.data[2 * at.stride] = x.low[0];
  }

  // `in` has this many rows and columns. One of the two numbers is kSubtrees.
  [[gnu::flatten]] static void transpose(double* out, const double* in, std::size_t rows,
                                         std::size_t columns) {
    // Tiles of kSubtrees by kSubtrees use whole cache lines on both sides.
    for (std::size_t tile = 0; tile < rows * columns / kSubtrees; tile += kSubtrees) {
      for (std::size_t i = 0; i < kSubtrees; i += kWidth) {
        for (std::size_t j = 0; j < kSubtrees; j += kWidth) {
          const std::size_t row = rows == kSubtrees ? i : tile + i;
          const std::size_t column = rows == kSubtrees ? tile + j : j;
          Reals v[kWidth];
          each<kWidth>(
              [&](std::size_t k) { v[k] = load<Reals>(in + (row + k) * columns + column); });
          swap_tiles<kWidth / 2>(v);
          each<kWidth>([&](std::size_t k) { store(out + (column + k) * rows + row, v[k]); });
        }
      }
    }
  }

  template <std::size_t kStride, std::size_t kOffset>
  static constexpr std::size_t tile_lane(std::size_t i) {
    return ((i & kStride) == 0 ? i : kWidth + i - kStride) + kOffset;
  }

  template <std::size_t kStride>
  static void swap_tiles(Reals* v) {
    if constexpr (kStride != 0) {
      each<kWidth>([&](std::size_t i) {
        if ((i & kStride) != 0) return;
        const Reals x = v[i];
        v[i] = pick_lanes<tile_lane<kStride, 0>>(x, v[i | kStride]);
        v[i | kStride] = pick_lanes<tile_lane<kStride, kStride>>(x, v[i | kStride]);
      });
      swap_tiles<kStride / 2>(v);
    }
  }
};

}  // namespace
}  // namespace hecache::kernels
