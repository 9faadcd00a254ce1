// The negacyclic transform: Cooley-Tukey forward and Gentleman-Sande back, with the twist merged
// into the twiddles, as in Longa and Naehrig, "Speeding up the number theoretic transform" (2016).
//
// An `Arithmetic` holds residues in a redundant form of its own, either tight or loose:
//   enter(residue), leave(tight)   into that form, as a tight value, and out again
//   sum(a, b), difference(a, b)    loose
//   product(a, value, fraction)    tight, by a factor from `encode`
//   tighten(loose)
//   kForwardPeriod, kInversePeriod the most layers from one tightening to the next
// It may also have ternary_product(a, value): tight, for an `a` of -1, 0 or 1, with no reduction.
//
// The last layers pair values within a register. For those, a `Simd` rearranges two registers so
// that lanes of the same number are `stride` apart:
//   descend<stride>(x, y)   from twice that stride; registers in natural order are at kWidth
//   ascend<stride>(x, y)    back again
//   interleave(x, y)        from stride 1 to natural order, and `deinterleave` back again
//   spread<stride>(table)   kWidth / stride twiddles, each in the lanes of its group
#pragma once

#include "hecache/kernels/generic/lanes.hpp"
#include "hecache/kernels/kernel_set.hpp"

namespace hecache::kernels {
namespace {

// Each pass over memory takes 2^kDepth registers at a time through kDepth layers. The root pass,
// with the longest strides, takes the odd layers, and the leaf pass also those within registers. A
// pass of fewer layers takes as many registers, from neighbouring positions, because a butterfly's
// steps wait for each other and only other butterflies can fill that time.
//
// A transform may take its input from source(arithmetic, position), which gives a register of tight
// values, and hand its output to sink(arithmetic, position, tight). Work that is done there needs
// no pass of its own, and no conversion. A forward sink with a member kTakesLoose gets loose
// values.
//
// The groups of butterflies form a binary tree, numbered as a heap, and a node's number is the
// index of its twiddle.
//
// Clang's `flatten` inlines only direct calls, so the larger helpers ask for it themselves. If one
// is left out of line, the registers become an array in memory.
template <class Arithmetic, unsigned kDepth>
class Transform {
  using Simd = typename Arithmetic::Simd;
  using Words = typename Simd::Words;

 public:
  struct ResidueSource {
    Words operator()(const Arithmetic& arithmetic, std::size_t at) const {
      return arithmetic.enter(load<Words>(residues + at));
    }
    const std::uint64_t* residues;
  };

  struct ResidueSink {
    void operator()(const Arithmetic& arithmetic, std::size_t at, Words tight) const {
      store(residues + at, arithmetic.leave(tight));
    }
    std::uint64_t* residues;
  };

  static void forward(std::uint64_t* values, std::size_t size, Twiddles twiddles, Prime q,
                      Ahead ahead) {
    forward_from(ResidueSource{values}, values, size, twiddles, q, ahead, ResidueSink{values});
  }

  // `values` is the working space. With kTernary, the source gives only -1, 0 and 1.
  template <bool kTernary = false, class Source, class Sink>
  static void forward_from(Source source, std::uint64_t* values, std::size_t size,
                           Twiddles twiddles, Prime q, Ahead ahead, Sink sink) {
    const std::size_t nodes = forward_root<kDepth, kTernary>(source, values, size, twiddles, q);
    forward_below(nodes, values, size, twiddles, q, ahead, sink);
  }

  // The layers below the one that has `nodes` nodes, on loose values. The results are not stored,
  // but go to sink(arithmetic, position, tight), a register at a time.
  template <class Sink>
  static void forward_below(std::size_t nodes, std::uint64_t* values, std::size_t size,
                            Twiddles twiddles, Prime q, Ahead ahead, Sink sink) {
    const std::size_t leaves = size / kLeafSize;
    while (nodes < leaves) {
      nodes = forward_pass<kDepth>(values, size, nodes, twiddles, q, ahead.second);
      ahead.second = nullptr;
    }
    forward_leaves(values, leaves, twiddles, q, ahead.first, sink);
  }

  static void inverse(std::uint64_t* values, std::size_t size, Twiddles twiddles, Prime q,
                      Ahead ahead) {
    inverse_from(ResidueSource{values}, values, size, twiddles, q, ahead, ResidueSink{values});
  }

  template <class Source, class Sink>
  static void inverse_from(Source source, std::uint64_t* values, std::size_t size,
                           Twiddles twiddles, Prime q, Ahead ahead, Sink sink) {
    const std::size_t leaves = size / kLeafSize;
    inverse_leaves(source, values, leaves, twiddles, q, ahead.first);
    for (std::size_t nodes = leaves >> kDepth; nodes > 1; nodes >>= kDepth) {
      inner_pass<kDepth, false>(values, size, nodes, twiddles, q, ahead.second);
      ahead.second = nullptr;
    }
    inverse_root<kDepth>(values, size, twiddles, q, sink);
  }

 private:
  static constexpr std::size_t kWidth = Simd::kWidth;
  static constexpr unsigned kLaneLayers = __builtin_ctzll(kWidth);
  static constexpr std::size_t kRegisters = std::size_t{1} << kDepth;
  static constexpr std::size_t kLeafSize = kRegisters * kWidth;

  struct Twiddle {
    Words value;
    Words fraction;
  };

  // Whether a node of this size, less these layers, comes to leaves in passes of kDepth layers.
  static bool leaves_whole_passes(std::size_t node_size, unsigned layers) {
    const auto above_leaves = static_cast<unsigned>(__builtin_ctzll(node_size / kLeafSize));
    return above_leaves % kDepth == layers % kDepth;
  }

  // Where register j of a pass of kLayers is. Each 2^kLayers of them are one group, `stride` apart.
  template <unsigned kLayers>
  static std::size_t place(std::size_t j, std::size_t stride) {
    return j % (std::size_t{1} << kLayers) * stride + (j >> kLayers) * kWidth;
  }

  // Returns the number of nodes below the pass.
  template <unsigned kLayers, bool kTernary, class Source>
  [[gnu::flatten, gnu::noinline]] static std::size_t forward_root(Source source,
                                                                  std::uint64_t* values,
                                                                  std::size_t size,
                                                                  Twiddles twiddles, Prime q) {
    if constexpr (kLayers > 1) {
      if (!leaves_whole_passes(size, kLayers)) {
        return forward_root<kLayers - 1, kTernary>(source, values, size, twiddles, q);
      }
    }
    const Transform transform(twiddles, q);
    const std::size_t stride = size >> kLayers;
    for (std::size_t i = 0; i < stride; i += kLeafSize >> kLayers) {
      Words v[kRegisters];
      each<kRegisters>([&](std::size_t j) {
        v[j] = source(transform.arithmetic_, i + place<kLayers>(j, stride));
      });
      if constexpr (kTernary && kLayers >= 2 && requires { &Arithmetic::ternary_product; }) {
        transform.ternary_layers<kLayers>(v);
        transform.forward_layers<kLayers, true>(v, 1, 2);
      } else {
        transform.forward_layers<kLayers, true>(v, 1);
      }
      each<kRegisters>([&](std::size_t j) { store(values + i + place<kLayers>(j, stride), v[j]); });
    }
    return std::size_t{1} << kLayers;
  }

  template <unsigned kLayers, class Sink>
  [[gnu::flatten, gnu::noinline]] static void inverse_root(const std::uint64_t* values,
                                                           std::size_t size, Twiddles twiddles,
                                                           Prime q, Sink sink) {
    if constexpr (kLayers > 1) {
      if (!leaves_whole_passes(size, kLayers)) {
        inverse_root<kLayers - 1>(values, size, twiddles, q, sink);
        return;
      }
    }
    const Transform transform(twiddles, q);
    const std::size_t stride = size >> kLayers;
    for (std::size_t i = 0; i < stride; i += kLeafSize >> kLayers) {
      Words v[kRegisters];
      each<kRegisters>(
          [&](std::size_t j) { v[j] = load<Words>(values + i + place<kLayers>(j, stride)); });
      transform.inverse_layers<kLayers, true>(v, 1, 0);
      each<kRegisters>(
          [&](std::size_t j) { sink(transform.arithmetic_, i + place<kLayers>(j, stride), v[j]); });
    }
  }

  // Takes the odd layers if there are any left, and returns the number of nodes below the pass.
  template <unsigned kLayers>
  static std::size_t forward_pass(std::uint64_t* values, std::size_t size, std::size_t nodes,
                                  Twiddles twiddles, Prime q, const std::uint64_t* ahead) {
    if constexpr (kLayers > 1) {
      if (!leaves_whole_passes(size / nodes, kLayers)) {
        return forward_pass<kLayers - 1>(values, size, nodes, twiddles, q, ahead);
      }
    }
    inner_pass<kLayers, true>(values, size, nodes, twiddles, q, ahead);
    return nodes << kLayers;
  }

  template <unsigned kLayers, bool kForward>
  [[gnu::flatten, gnu::noinline]] static void inner_pass(std::uint64_t* values, std::size_t size,
                                                         std::size_t nodes, Twiddles twiddles,
                                                         Prime q, const std::uint64_t* ahead) {
    const Transform transform(twiddles, q);
    constexpr std::size_t kCount = std::size_t{1} << kLayers;
    const std::size_t stride = size / nodes / kCount;
    for (std::size_t node = nodes; node < 2 * nodes; ++node, values += kCount * stride) {
      for (std::size_t i = 0; i < stride; i += kLeafSize >> kLayers) {
        fetch<kLeafSize>(ahead);
        in_registers<kLayers>(values + i, stride, [&](Words* v) {
          if constexpr (kForward) {
            transform.forward_layers<kLayers, false>(v, node);
          } else {
            transform.inverse_layers<kLayers, false>(v, node, 0);
          }
        });
      }
    }
  }

  template <class Sink>
  [[gnu::flatten, gnu::noinline]] static void forward_leaves(const std::uint64_t* values,
                                                             std::size_t leaves, Twiddles twiddles,
                                                             Prime q, const std::uint64_t* ahead,
                                                             Sink sink) {
    const Transform transform(twiddles, q);
    const Arithmetic& arithmetic = transform.arithmetic_;
    for (std::size_t node = leaves, at = 0; node < 2 * leaves; ++node, at += kLeafSize) {
      fetch<kLeafSize>(ahead);
      Words v[kRegisters];
      each<kRegisters>([&](std::size_t j) { v[j] = load<Words>(values + at + j * kWidth); });
      transform.forward_layers<kDepth, false>(v, node);
      transform.forward_lanes<kWidth / 2>(v, node * kRegisters, kDepth);
      if constexpr (!requires { Sink::kTakesLoose; }) {
        each<kRegisters>([&](std::size_t j) { v[j] = arithmetic.tighten(v[j]); });
      }
      each<kRegisters>([&](std::size_t j) { sink(arithmetic, at + j * kWidth, v[j]); });
    }
  }

  template <class Source>
  [[gnu::flatten, gnu::noinline]] static void inverse_leaves(Source source, std::uint64_t* values,
                                                             std::size_t leaves, Twiddles twiddles,
                                                             Prime q, const std::uint64_t* ahead) {
    const Transform transform(twiddles, q);
    const Arithmetic& arithmetic = transform.arithmetic_;
    for (std::size_t node = leaves, at = 0; node < 2 * leaves; ++node, at += kLeafSize) {
      fetch<kLeafSize>(ahead);
      Words v[kRegisters];
      each<kRegisters>([&](std::size_t j) { v[j] = source(arithmetic, at + j * kWidth); });
      transform.inverse_lanes<kWidth / 2>(v, node * kRegisters);
      transform.inverse_layers<kDepth, false>(v, node, kLaneLayers);
      each<kRegisters>([&](std::size_t j) { store(values + at + j * kWidth, v[j]); });
    }
  }

  template <unsigned kLayers, class Body>
  [[gnu::always_inline]] static void in_registers(std::uint64_t* values, std::size_t stride,
                                                  Body body) {
    Words v[kRegisters];
    each<kRegisters>(
        [&](std::size_t j) { v[j] = load<Words>(values + place<kLayers>(j, stride)); });
    body(v);
    each<kRegisters>([&](std::size_t j) { store(values + place<kLayers>(j, stride), v[j]); });
  }

  Transform(Twiddles twiddles, Prime q) : arithmetic_(q), twiddles_(twiddles) {}

  // `step` counts the layers of a pass.
  static constexpr bool forward_tightens(std::size_t step) {
    return step % Arithmetic::kForwardPeriod == 0;
  }
  static constexpr bool inverse_tightens(std::size_t step) {
    return step % Arithmetic::kInversePeriod == 0;
  }

  void forward_butterfly(Words& x, Words& y, Twiddle w, bool tighten) const {
    if (tighten) x = arithmetic_.tighten(x);
    const Words product = arithmetic_.product(y, w.value, w.fraction);
    y = arithmetic_.difference(x, product);
    x = arithmetic_.sum(x, product);
  }

  void inverse_butterfly(Words& x, Words& y, Twiddle w, bool tighten) const {
    const Words difference = arithmetic_.difference(x, y);
    x = arithmetic_.sum(x, y);
    if (tighten) x = arithmetic_.tighten(x);
    y = arithmetic_.product(difference, w.value, w.fraction);
  }

  Twiddle twiddle(std::size_t node) const {
    return {broadcast<Simd>(twiddles_.values[node]), broadcast<Simd>(twiddles_.fractions[node])};
  }

  template <std::size_t kStride>
  Twiddle spread_twiddles(std::size_t first_node) const {
    return {Simd::template spread<kStride>(twiddles_.values + first_node),
            Simd::template spread<kStride>(twiddles_.fractions + first_node)};
  }

  // Calls body(x, y, twiddle) for the butterflies that are `level` layers below `node`. Going
  // forward, the last ones come first, since the next layer's products wait for them.
  template <unsigned kLayers, bool kForward, class Body>
  [[gnu::always_inline]] void each_butterfly(Words* v, std::size_t node, std::size_t level,
                                             Body body) const {
    constexpr std::size_t kPairs = std::size_t{1} << (kLayers - 1);
    const std::size_t gap = kPairs >> level;
    each<kRegisters / 2>([&](std::size_t turn) {
      const std::size_t pair = kForward ? kRegisters / 2 - 1 - turn : turn;
      const std::size_t x = pair + pair / gap * gap;
      body(v[x], v[x + gap], twiddle((node << level) + pair % kPairs / gap));
    });
  }

  // The first two layers, as products of the inputs alone. Twiddles 1, 2 and 3 are w^2, w and w^3
  // for a w with w^4 = -1, so the products of two twiddles are twiddles again.
  template <unsigned kLayers>
  [[gnu::always_inline]] void ternary_layers(Words* v) const {
    constexpr std::size_t kGap = std::size_t{1} << (kLayers - 2);
    each<kRegisters / 4>([&](std::size_t j) {
      Words* x = v + j / kGap * 4 * kGap + j % kGap;
      const auto term = [&](std::size_t k, std::size_t node) {
        return arithmetic_.ternary_product(x[k * kGap], twiddle(node).value);
      };
      const Words even[] = {arithmetic_.sum(x[0], term(2, 1)),
                            arithmetic_.difference(x[0], term(2, 1))};
      const Words odd[] = {arithmetic_.sum(term(1, 2), term(3, 3)),
                           arithmetic_.sum(term(1, 3), term(3, 2))};
      each<2>([&](std::size_t half) {
        x[2 * half * kGap] = arithmetic_.sum(even[half], odd[half]);
        x[(2 * half + 1) * kGap] = arithmetic_.difference(even[half], odd[half]);
      });
    });
  }

  template <unsigned kLayers, bool kRoot>
  [[gnu::always_inline]] void forward_layers(Words* v, std::size_t node,
                                             std::size_t first_step = 0) const {
    each<kLayers>([&](std::size_t step) __attribute__((always_inline)) {
      if (step < first_step) return;
      const bool just_entered = kRoot && step == 0;
      each_butterfly<kLayers, true>(v, node, step, [&](Words& x, Words& y, Twiddle w) {
        forward_butterfly(x, y, w, forward_tightens(step) && !just_entered);
      });
    });
  }

  template <unsigned kLayers, bool kRoot>
  [[gnu::always_inline]] void inverse_layers(Words* v, std::size_t node,
                                             std::size_t first_step) const {
    each<kLayers>([&](std::size_t step) __attribute__((always_inline)) {
      const std::size_t level = kLayers - 1 - step;
      each_butterfly<kLayers, false>(v, node, level, [&](Words& x, Words& y, Twiddle w) {
        if (kRoot && level == 0) {
          // The last twiddle divides y by the size, and twiddle 0 does so for x.
          const Twiddle scale = twiddle(0);
          inverse_butterfly(x, y, w, false);
          x = arithmetic_.product(x, scale.value, scale.fraction);
        } else {
          inverse_butterfly(x, y, w, inverse_tightens(first_step + step));
        }
      });
    });
  }

  // Calls body(x, y, first node) for each two neighbouring registers, which hold the
  // kWidth / kStride nodes from that one.
  template <std::size_t kStride, class Body>
  [[gnu::always_inline]] static void each_pair(Words* v, std::size_t first_node, Body body) {
    each<kRegisters / 2>(
        [&](std::size_t j) { body(v[2 * j], v[2 * j + 1], first_node + j * (kWidth / kStride)); });
  }

  // The layers from kStride down to 1.
  template <std::size_t kStride>
  [[gnu::always_inline]] void forward_lanes(Words* v, std::size_t first_node,
                                            std::size_t step) const {
    if constexpr (kStride != 0) {
      each_pair<kStride>(v, first_node, [&](Words& x, Words& y, std::size_t node) {
        Simd::template descend<kStride>(x, y);
        forward_butterfly(x, y, spread_twiddles<kStride>(node), forward_tightens(step));
        if constexpr (kStride == 1) Simd::interleave(x, y);
      });
      forward_lanes<kStride / 2>(v, 2 * first_node, step + 1);
    }
  }

  // The layers from stride 1 up to kStride.
  template <std::size_t kStride>
  [[gnu::always_inline]] void inverse_lanes(Words* v, std::size_t first_node) const {
    if constexpr (kStride != 0) {
      constexpr std::size_t kStep = __builtin_ctzll(kStride);
      inverse_lanes<kStride / 2>(v, 2 * first_node);
      each_pair<kStride>(v, first_node, [&](Words& x, Words& y, std::size_t node) {
        if constexpr (kStride == 1) Simd::deinterleave(x, y);
        inverse_butterfly(x, y, spread_twiddles<kStride>(node), inverse_tightens(kStep));
        Simd::template ascend<kStride>(x, y);
      });
    }
  }

  Arithmetic arithmetic_;
  Twiddles twiddles_;
};

}  // namespace
}  // namespace hecache::kernels
