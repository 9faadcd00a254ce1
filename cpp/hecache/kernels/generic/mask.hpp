// Multiplying by the transform of a mask, and adding up the words that a mask selects.
//
// Four layers combine sixteen coefficients, and sixteen bits are two bytes, so those layers are two
// look-ups, and a sum or a difference. Below them are sixteen independent transforms. Each lane of
// a register works on one of those, so no butterfly pairs values within a register, and the values
// in hand fit the first-level cache.
#pragma once

#include "hecache/kernels/generic/lanes.hpp"
#include "hecache/kernels/generic/pointwise.hpp"
#include "hecache/kernels/kernel_set.hpp"

namespace hecache::kernels {
namespace {

// `Arithmetic` and kDepth are as in transform.hpp. The arithmetic also has:
//   lazy_product(a, residue)   for an `a` from a layer that tightened; fit for `leave`
//   kLazyProducts              how many of those may be added to a tight value before it tightens
template <class Arithmetic, unsigned kDepth>
class MaskProduct {
 public:
  static void add(std::uint64_t* sum, const std::uint64_t* a, MaskLookup mask,
                  std::uint64_t* scratch, std::size_t size, Prime q, Ahead ahead) {
    MaskProduct product(mask, scratch, size, q, ahead);
    each_tree(size, [&](Tree tree) {
      product.transform(tree);
      product.add_products(sum + tree.natural, a + tree.natural);
    });
  }

  // A lazy sum is in the arithmetic's form and in the order of the lanes. It starts as zero bytes,
  // and has had `earlier` products.
  static void add_lazily(std::uint64_t* lazy, std::size_t earlier, const std::uint64_t* a,
                         MaskLookup mask, std::uint64_t* scratch, std::size_t size, Prime q,
                         Ahead ahead) {
    MaskProduct product(mask, scratch, size, q, ahead);
    each_tree(size, [&](Tree tree) {
      product.transform(tree);
      if (earlier % Arithmetic::kLazyProducts == 0) {
        product.add_lazy_products<true>(lazy + tree.in_lanes, a + tree.natural);
      } else {
        product.add_lazy_products<false>(lazy + tree.in_lanes, a + tree.natural);
      }
    });
  }

  // sum += lazy
  [[gnu::flatten]] static void settle(std::uint64_t* sum, const std::uint64_t* lazy,
                                      std::size_t size, Prime q) {
    const Arithmetic arithmetic(q);
    const std::size_t run = size / kTrees;
    each_tree(size, [&](Tree tree) {
      for (std::size_t i = 0; i < run; i += kWidth) {
        Words v[kWidth];
        load_transposed(v, lazy + tree.in_lanes + i * kWidth, kWidth);
        each<kWidth>([&](std::size_t j) {
          const Words residue = arithmetic.leave(arithmetic.tighten(v[j]));
          add_residue(sum + tree.natural + 2 * j * run + i, residue, q);
        });
      }
    });
  }

 private:
  using Simd = typename Arithmetic::Simd;
  using Words = typename Simd::Words;

  static constexpr std::size_t kWidth = Simd::kWidth;
  static constexpr std::size_t kRegisters = std::size_t{1} << kDepth;
  static constexpr std::size_t kTrees = 2 * kMaskRow;

  // Unless every layer tightens, those that do are the first of each middle pass and the last of
  // all. The look-ups add up to no more than a residue, and a run of 128 or more has a middle pass.
  static constexpr bool kAlwaysTightens = Arithmetic::kForwardPeriod == 1;
  static_assert(kAlwaysTightens || (kDepth <= 3 && 2 * kDepth - 1 <= Arithmetic::kForwardPeriod));

  // A transform in each lane: those of the left, or else the right, children of kWidth parents.
  struct Tree {
    std::size_t first_parent;
    bool is_right;
    std::size_t natural;   // where lane 0 starts in a whole transform; the others are 2 runs apart
    std::size_t in_lanes;  // where it starts in an array in the order of the lanes
  };

  template <class Body>
  static void each_tree(std::size_t size, Body body) {
    const std::size_t run = size / kTrees;
    for (std::size_t parent = 0; parent < kMaskRow; parent += kWidth) {
      for (std::size_t child = 0; child < 2; ++child) {
        body(Tree{parent, child == 1, (2 * parent + child) * run,
                  (2 * parent + child * kWidth) * run});
      }
    }
  }

  MaskProduct(MaskLookup mask, std::uint64_t* scratch, std::size_t size, Prime q, Ahead ahead)
      : mask_(mask), values_(scratch), run_(size / kTrees), q_(q), ahead_(ahead) {}

  // Each of four passes fetches half as much as the tree holds, so that memory is never idle.
  template <std::size_t kCount>
  static void fetch_half(const std::uint64_t*& ahead) {
    fetch<(kCount * kWidth + 1) / 2>(ahead);
  }

  void transform(Tree tree) {
    const Twiddles twiddles{mask_.twiddles.values + tree.in_lanes,
                            mask_.twiddles.fractions + tree.in_lanes};
    const std::uint64_t* rows = mask_.rows + 2 * kMaskRows * tree.first_parent;
    std::size_t nodes = tree.is_right ? root_pass<kDepth, true>(rows, twiddles)
                                      : root_pass<kDepth, false>(rows, twiddles);
    const std::uint64_t* nothing = nullptr;
    for (bool first = true; nodes < run_ / kRegisters; nodes *= kRegisters, first = false) {
      middle_pass(nodes, twiddles, first ? ahead_.first : nothing);
    }
    leaf_pass(twiddles);
  }

  // The look-ups and the odd layers. Returns the number of nodes below them.
  template <unsigned kLayers, bool kRight>
  [[gnu::flatten, gnu::noinline]] std::size_t root_pass(const std::uint64_t* rows,
                                                        Twiddles twiddles) {
    if constexpr (kLayers > 1) {
      if (static_cast<unsigned>(__builtin_ctzll(run_)) % kDepth != kLayers % kDepth) {
        return root_pass<kLayers - 1, kRight>(rows, twiddles);
      }
    }
    constexpr std::size_t kCount = std::size_t{1} << kLayers;
    // Copies, which no store to the values can change. The other passes take them too.
    const Arithmetic arithmetic(q_);
    const MaskLookup mask = mask_;
    const std::size_t run = run_;
    std::uint64_t* values = values_;
    const std::uint64_t* ahead = ahead_.first;
    const std::size_t stride = run / kCount;
    for (std::size_t i = 0; i < stride; ++i) {
      fetch_half<kCount>(ahead);
      Words v[kCount];
      each<kCount>([&](std::size_t j) {
        const std::uint8_t* bytes = mask.bytes + i + j * stride;
        const auto x = load<Words>(rows + bytes[0] * kWidth);
        const auto y = load<Words>(rows + (kMaskRows + bytes[run]) * kWidth);
        v[j] = kRight ? arithmetic.difference(x, y) : arithmetic.sum(x, y);
      });
      // Table entries are reduced in full, so there is room for the 1.
      if (i == 0 && mask.has_constant) {
        v[0] = arithmetic.sum(v[0], arithmetic.enter(broadcast<Simd>(1)));
      }
      layers<kLayers, kLayers>(arithmetic, v, twiddles, 1);
      each<kCount>([&](std::size_t j) { store(values + (i + j * stride) * kWidth, v[j]); });
    }
    ahead_.first = ahead;
    return kCount;
  }

  [[gnu::flatten, gnu::noinline]] void middle_pass(std::size_t nodes, Twiddles twiddles,
                                                   const std::uint64_t*& upcoming) const {
    const Arithmetic arithmetic(q_);
    const std::size_t stride = run_ / nodes / kRegisters * kWidth;
    std::uint64_t* values = values_;
    const std::uint64_t* ahead = upcoming;
    for (std::size_t node = nodes; node < 2 * nodes; ++node, values += kRegisters * stride) {
      for (std::size_t i = 0; i < stride; i += kWidth) {
        fetch_half<kRegisters>(ahead);
        pass_step<0>(arithmetic, values + i, stride, twiddles, node);
      }
    }
    upcoming = ahead;
  }

  [[gnu::flatten, gnu::noinline]] void leaf_pass(Twiddles twiddles) {
    const Arithmetic arithmetic(q_);
    const std::size_t leaves = run_ / kRegisters;
    std::uint64_t* values = values_;
    const std::uint64_t* ahead = ahead_.second;
    for (std::size_t node = leaves; node < 2 * leaves; ++node, values += kRegisters * kWidth) {
      fetch_half<kRegisters>(ahead);
      pass_step<kDepth - 1>(arithmetic, values, kWidth, twiddles, node);
    }
    ahead_.second = ahead;
  }

  // The products have a pass of their own, since a longer chain of steps would stall the processor.
  [[gnu::flatten, gnu::noinline]] void add_products(std::uint64_t* sum, const std::uint64_t* a) {
    const Prime q = q_;
    const Arithmetic arithmetic(q);
    const std::size_t run = run_;
    const std::uint64_t* values = values_;
    const std::uint64_t* ahead = ahead_.second;
    for (std::size_t i = 0; i < run; i += kWidth) {
      fetch_half<kWidth>(ahead);
      Words v[kWidth];
      load_transposed(v, values + i * kWidth, kWidth);
      each<kWidth>([&](std::size_t j) {
        v[j] = arithmetic.leave(arithmetic.lazy_product(v[j], load<Words>(a + 2 * j * run + i)));
      });
      each<kWidth>([&](std::size_t j) { add_residue(sum + 2 * j * run + i, v[j], q); });
    }
    ahead_.second = ahead;
  }

  template <bool kTightens>
  [[gnu::flatten, gnu::noinline]] void add_lazy_products(std::uint64_t* lazy,
                                                         const std::uint64_t* a) {
    const Arithmetic arithmetic(q_);
    const std::size_t run = run_;
    const std::uint64_t* values = values_;
    const std::uint64_t* ahead = ahead_.second;
    for (std::size_t i = 0; i < run; i += kWidth) {
      fetch_half<kWidth>(ahead);
      Words factors[kWidth];
      load_transposed(factors, a + i, 2 * run);
      each<kWidth>([&](std::size_t j) {
        const std::size_t at = (i + j) * kWidth;
        auto total = load<Words>(lazy + at);
        if constexpr (kTightens) total = arithmetic.tighten(total);
        const Words product = arithmetic.lazy_product(load<Words>(values + at), factors[j]);
        store(lazy + at, arithmetic.sum(total, product));
      });
    }
    ahead_.second = ahead;
  }

  template <unsigned kTightLevel>
  static void pass_step(const Arithmetic& arithmetic, std::uint64_t* values, std::size_t stride,
                        Twiddles twiddles, std::size_t node) {
    Words v[kRegisters];
    each<kRegisters>([&](std::size_t j) { v[j] = load<Words>(values + j * stride); });
    layers<kDepth, kTightLevel>(arithmetic, v, twiddles, node);
    each<kRegisters>([&](std::size_t j) { store(values + j * stride, v[j]); });
  }

  // The last butterflies of a layer come first, since the next layer's products wait for them.
  template <unsigned kLayers, unsigned kTightLevel>
  static void layers(const Arithmetic& arithmetic, Words* v, Twiddles twiddles, std::size_t node) {
    constexpr std::size_t kPairs = std::size_t{1} << (kLayers - 1);
    each<kLayers>([&](std::size_t level) {
      const std::size_t gap = kPairs >> level;
      each<kPairs>([&](std::size_t turn) {
        const std::size_t pair = kPairs - 1 - turn;
        const std::size_t group = pair / gap;
        const std::size_t at = ((node << level) + group) * kWidth;
        Words& x = v[pair + group * gap];
        Words& y = v[pair + group * gap + gap];
        if (kAlwaysTightens || level == kTightLevel) x = arithmetic.tighten(x);
        const Words product = arithmetic.product(y, load<Words>(twiddles.values + at),
                                                 load<Words>(twiddles.fractions + at));
        y = arithmetic.difference(x, product);
        x = arithmetic.sum(x, product);
      });
    });
  }

  static void add_residue(std::uint64_t* sum, Words residue, Prime q) {
    store(sum, Simd::reduce_once(load<Words>(sum) + residue, broadcast<Simd>(q.value)));
  }

  // Lane i of v[j] becomes words[i * stride + j].
  static void load_transposed(Words* v, const std::uint64_t* words, std::size_t stride) {
    each<kWidth>([&](std::size_t i) { v[i] = load<Words>(words + i * stride); });
    transpose<kWidth / 2>(v);
  }

  template <std::size_t kStride>
  static void transpose(Words* v) {
    if constexpr (kStride != 0) {
      each<kWidth>([&](std::size_t i) {
        if ((i & kStride) == 0) Simd::template descend<kStride>(v[i], v[i | kStride]);
      });
      transpose<kStride / 2>(v);
    }
  }

  MaskLookup mask_;
  std::uint64_t* values_;  // one tree's, a register for each position
  std::size_t run_;        // the positions in a tree
  Prime q_;
  Ahead ahead_;
};

// Takes words below 2^60, so sixteen of them fit a lane.
template <class Simd>
[[gnu::flatten]] Uint128 sum_selected_words(const std::uint64_t* words, const std::uint64_t* bits,
                                            std::size_t groups) {
  using Words = typename Simd::Words;
  constexpr std::size_t kWidth = Simd::kWidth;
  constexpr std::size_t kHalfGroup = 32;
  static_assert(kHalfGroup / kWidth <= 16);
  Words to_sign{};
  for (std::size_t i = 0; i < kWidth; ++i) to_sign[i] = kWidth - 1 - i;
  Words low{};
  Words high{};
  for (std::size_t group = 0; group < groups; ++group, words += 2 * kHalfGroup) {
    // From the top down, each lane's bit passes through its sign.
    Words signs = broadcast<Simd>(bits[group]) << to_sign;
    each<2>([&](std::size_t half) {
      Words sum{};
      each<kHalfGroup / kWidth>([&](std::size_t j) {
        sum += Simd::sign_mask(signs) &
               load<Words>(words + (2 - half) * kHalfGroup - (j + 1) * kWidth);
        signs <<= kWidth;
      });
      low += sum & UINT32_MAX;
      high += sum >> 32;
    });
  }
  return sum_of_lanes<Simd>(low) + (sum_of_lanes<Simd>(high) << 32);
}

}  // namespace
}  // namespace hecache::kernels
