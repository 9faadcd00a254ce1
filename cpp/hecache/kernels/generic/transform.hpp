// The negacyclic transform: Cooley-Tukey forward and Gentleman-Sande back, with the twist merged
// into the twiddles, as in Longa and Naehrig, "Speeding up the number theoretic transform" (2016).
//
// An `Arithmetic` holds residues in a redundant form of its own, either tight or loose:
//   enter(residue), leave(tight)   into that form, as a tight value, and out again
//   sum(a, b), difference(a, b)    loose
//   product(a, value, fraction)    tight, by a factor from `encode`
//   tighten(loose)
//   kForwardPeriod, kInversePeriod the most layers from one tightening to the next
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

// Each pass over memory takes 2^kDepth registers through kDepth layers. The root pass, with the
// longest strides, takes the odd layers, and the leaf pass also those within registers.
//
// The groups of butterflies form a binary tree, numbered as a heap, and a node's number is the
// index of its twiddle.
template <class Arithmetic, unsigned kDepth>
class Transform {
  using Simd = typename Arithmetic::Simd;
  using Words = typename Simd::Words;

 public:
  static void forward(std::uint64_t* values, std::size_t size, Twiddles twiddles, Prime q,
                      Ahead ahead) {
    const std::size_t nodes = root_pass<kDepth, true>(values, size, twiddles, q);
    forward_below(nodes, values, size, twiddles, q, ahead,
                  [values](const Arithmetic& arithmetic, std::size_t at, Words tight) {
                    store(values + at, arithmetic.leave(tight));
                  });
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
    const std::size_t leaves = size / kLeafSize;
    inverse_leaves(values, leaves, twiddles, q, ahead.first);
    for (std::size_t nodes = leaves >> kDepth; nodes > 1; nodes >>= kDepth) {
      inner_pass<kDepth, false>(values, size, nodes, twiddles, q, ahead.second);
      ahead.second = nullptr;
    }
    root_pass<kDepth, false>(values, size, twiddles, q);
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

  // Returns the number of nodes below the pass.
  template <unsigned kLayers, bool kForward>
  [[gnu::flatten]] static std::size_t root_pass(std::uint64_t* values, std::size_t size,
                                                Twiddles twiddles, Prime q) {
    if constexpr (kLayers > 1) {
      if (!leaves_whole_passes(size, kLayers)) {
        return root_pass<kLayers - 1, kForward>(values, size, twiddles, q);
      }
    }
    constexpr std::size_t kCount = std::size_t{1} << kLayers;
    const Transform transform(twiddles, q);
    const Arithmetic& arithmetic = transform.arithmetic_;
    const std::size_t stride = size / kCount;
    for (std::size_t i = 0; i < stride; i += kWidth) {
      in_registers<kCount>(values + i, stride, [&](Words* v) {
        if constexpr (kForward) {
          each<kCount>([&](std::size_t j) { v[j] = arithmetic.enter(v[j]); });
          transform.forward_layers<kLayers, true>(v, 1);
        } else {
          transform.inverse_layers<kLayers, true>(v, 1, 0);
          each<kCount>([&](std::size_t j) { v[j] = arithmetic.leave(v[j]); });
        }
      });
    }
    return kCount;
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
      for (std::size_t i = 0; i < stride; i += kWidth) {
        fetch<kCount * kWidth>(ahead);
        in_registers<kCount>(values + i, stride, [&](Words* v) {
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
      each<kRegisters>(
          [&](std::size_t j) { sink(arithmetic, at + j * kWidth, arithmetic.tighten(v[j])); });
    }
  }

  [[gnu::flatten, gnu::noinline]] static void inverse_leaves(std::uint64_t* values,
                                                             std::size_t leaves, Twiddles twiddles,
                                                             Prime q, const std::uint64_t* ahead) {
    const Transform transform(twiddles, q);
    const Arithmetic& arithmetic = transform.arithmetic_;
    for (std::size_t node = leaves; node < 2 * leaves; ++node, values += kLeafSize) {
      fetch<kLeafSize>(ahead);
      in_registers<kRegisters>(values, kWidth, [&](Words* v) {
        each<kRegisters>([&](std::size_t j) { v[j] = arithmetic.enter(v[j]); });
        transform.inverse_lanes<kWidth / 2>(v, node * kRegisters);
        transform.inverse_layers<kDepth, false>(v, node, kLaneLayers);
      });
    }
  }

  template <std::size_t kCount, class Body>
  static void in_registers(std::uint64_t* values, std::size_t stride, Body body) {
    Words v[kCount];
    each<kCount>([&](std::size_t j) { v[j] = load<Words>(values + j * stride); });
    body(v);
    each<kCount>([&](std::size_t j) { store(values + j * stride, v[j]); });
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
  void each_butterfly(Words* v, std::size_t node, std::size_t level, Body body) const {
    constexpr std::size_t kPairs = std::size_t{1} << (kLayers - 1);
    const std::size_t gap = kPairs >> level;
    each<kPairs>([&](std::size_t turn) {
      const std::size_t pair = kForward ? kPairs - 1 - turn : turn;
      const std::size_t group = pair / gap;
      body(v[pair + group * gap], v[pair + group * gap + gap], twiddle((node << level) + group));
    });
  }

  template <unsigned kLayers, bool kRoot>
  void forward_layers(Words* v, std::size_t node) const {
    each<kLayers>([&](std::size_t step) {
      const bool just_entered = kRoot && step == 0;
      each_butterfly<kLayers, true>(v, node, step, [&](Words& x, Words& y, Twiddle w) {
        forward_butterfly(x, y, w, forward_tightens(step) && !just_entered);
      });
    });
  }

  template <unsigned kLayers, bool kRoot>
  void inverse_layers(Words* v, std::size_t node, std::size_t first_step) const {
    each<kLayers>([&](std::size_t step) {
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
  static void each_pair(Words* v, std::size_t first_node, Body body) {
    each<kRegisters / 2>(
        [&](std::size_t j) { body(v[2 * j], v[2 * j + 1], first_node + j * (kWidth / kStride)); });
  }

  // The layers from kStride down to 1.
  template <std::size_t kStride>
  void forward_lanes(Words* v, std::size_t first_node, std::size_t step) const {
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
  void inverse_lanes(Words* v, std::size_t first_node) const {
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
