// The transforms of encryption and decryption, with the steps before and after them done in their
// first and last passes. An `Arithmetic` is as in transform.hpp, and also has, for the signed words
// of a small polynomial and a factor from `encode` with |small * factor| <= q / 4:
//   enter_small(small)               tight
//   scale_small(small, value)        small * factor, tight
//   add_small(tight, small, value)   tight + small * factor, fit to leave
// And for products, which are tight:
//   tight_product(a, b)              of two residues
//   keep(tight)                      the form in which a value is best multiplied by residues
//   kept_product(kept, residue)
//   tighten_sum(loose, tight)
#pragma once

#include "hecache/kernels/generic/lanes.hpp"
#include "hecache/kernels/generic/transform.hpp"
#include "hecache/kernels/kernel_set.hpp"

namespace hecache::kernels {
namespace {

template <class Arithmetic, unsigned kDepth>
class Encryption {
 public:
  static void encrypt_zero(ZeroParts parts, std::size_t size, Twiddles forward, Twiddles inverse,
                           Prime q) {
    const std::uint64_t factor = Arithmetic::encode(parts.factor, q).value;
    const auto ternary = [u = parts.u](const Arithmetic& arithmetic, std::size_t at) {
      return arithmetic.enter_small(Simd::widen(u + at));
    };
    const auto keep = [out = parts.scratch](const Arithmetic& arithmetic, std::size_t at,
                                            Words tight) {
      store(out + at, arithmetic.keep(tight));
    };
    const auto error = [e1 = parts.e1, factor](const Arithmetic& arithmetic, std::size_t at) {
      return arithmetic.scale_small(Simd::widen(e1 + at), broadcast<Simd>(factor));
    };
    // Each transform fetches the memory that the next one writes.
    Passes::template forward_from<true>(ternary, parts.scratch, size, forward, q,
                                        {parts.c0, nullptr}, keep);
    Passes::inverse_from(KeptProduct{parts.scratch, parts.b}, parts.c0, size, inverse, q,
                         {parts.c1, nullptr}, NoisySink{parts.c0, parts.e0, factor});
    Passes::forward_from(error, parts.c1, size, forward, q, {},
                         SumSink{parts.c1, {parts.scratch, parts.a}});
  }

  static void inverse_product(std::uint64_t* out, const std::uint64_t* a, const std::uint64_t* b,
                              std::size_t size, Twiddles twiddles, Prime q) {
    Passes::inverse_from(ProductSource{a, b}, out, size, twiddles, q, {}, ResidueSink{out});
  }

  static void inverse_noisy_product(std::uint64_t* out, const std::uint64_t* a,
                                    const std::uint64_t* b, const std::int8_t* e, Factor factor,
                                    std::size_t size, Twiddles twiddles, Prime q) {
    Passes::inverse_from(ProductSource{a, b}, out, size, twiddles, q, {},
                         NoisySink{out, e, Arithmetic::encode(factor, q).value});
  }

 private:
  using Simd = typename Arithmetic::Simd;
  using Words = typename Simd::Words;
  using Passes = Transform<Arithmetic, kDepth>;
  using ResidueSink = typename Passes::ResidueSink;

  struct ProductSource {
    Words operator()(const Arithmetic& arithmetic, std::size_t at) const {
      return arithmetic.tight_product(load<Words>(a + at), load<Words>(b + at));
    }
    const std::uint64_t* a;
    const std::uint64_t* b;
  };

  struct KeptProduct {
    Words operator()(const Arithmetic& arithmetic, std::size_t at) const {
      return arithmetic.kept_product(load<Words>(kept + at), load<Words>(residues + at));
    }
    const std::uint64_t* kept;
    const std::uint64_t* residues;
  };

  struct NoisySink {
    void operator()(const Arithmetic& arithmetic, std::size_t at, Words tight) const {
      const Words sum = arithmetic.add_small(tight, Simd::widen(e + at), broadcast<Simd>(factor));
      store(out + at, arithmetic.leave(sum));
    }
    std::uint64_t* out;
    const std::int8_t* e;
    std::uint64_t factor;
  };

  struct SumSink {
    static constexpr bool kTakesLoose = true;
    void operator()(const Arithmetic& arithmetic, std::size_t at, Words loose) const {
      store(out + at, arithmetic.leave(arithmetic.tighten_sum(loose, addend(arithmetic, at))));
    }
    std::uint64_t* out;
    KeptProduct addend;
  };
};

}  // namespace
}  // namespace hecache::kernels
