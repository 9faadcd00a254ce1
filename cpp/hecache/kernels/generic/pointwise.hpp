// The kernels that treat each residue alone. An `Arithmetic` is as in transform.hpp, and also has
// multiply(a, b), from residues to a residue, and multiply_tight(a, b), the same for a tight a.
#pragma once

#include "hecache/kernels/generic/lanes.hpp"
#include "hecache/kernels/kernel_set.hpp"

namespace hecache::kernels {
namespace {

enum class Output : std::uint8_t { kAssign, kAdd };

// Assigns or adds residue(block) to each block of `out`.
template <class Simd, Output kOutput, class Residue>
void emit(std::uint64_t* out, std::size_t count, std::uint64_t q, Residue residue) {
  const auto modulus = broadcast<Simd>(q);
  for_each_block<Simd>(count, [&](auto block) {
    auto result = residue(block);
    if constexpr (kOutput == Output::kAdd) {
      result = Simd::reduce_once(result + block.read(out), modulus);
    }
    block.write(out, result);
  });
}

template <class Simd>
struct Linear {
  using Words = typename Simd::Words;

  [[gnu::flatten]] static void add(std::uint64_t* out, const std::uint64_t* a,
                                   const std::uint64_t* b, std::size_t count, std::uint64_t q) {
    emit<Simd, Output::kAssign>(out, count, q, [&](auto block) {
      return Simd::reduce_once(block.read(a) + block.read(b), broadcast<Simd>(q));
    });
  }

  // One pass over the sum, unrolled for each number of addends.
  template <std::size_t kAddends>
  [[gnu::flatten]] static void add_several(std::uint64_t* sum, const std::uint64_t* const* addends,
                                           std::size_t addend_count, std::size_t count,
                                           std::uint64_t q) {
    if constexpr (kAddends > 1) {
      if (addend_count < kAddends) {
        add_several<kAddends - 1>(sum, addends, addend_count, count, q);
        return;
      }
    }
    const std::uint64_t* from[kAddends];  // a copy, which no store to the sum can change
    for (std::size_t k = 0; k < kAddends; ++k) from[k] = addends[k];
    emit<Simd, Output::kAdd>(sum, count, q, [&](auto block) {
      Words total = block.read(from[0]);
      for (std::size_t k = 1; k < kAddends; ++k) {
        total = Simd::reduce_once(total + block.read(from[k]), broadcast<Simd>(q));
      }
      return total;
    });
  }

  [[gnu::flatten]] static void subtract(std::uint64_t* out, const std::uint64_t* a,
                                        const std::uint64_t* b, std::size_t count,
                                        std::uint64_t q) {
    emit<Simd, Output::kAssign>(out, count, q, [&](auto block) {
      return Simd::reduce_once(block.read(a) - block.read(b) + q, broadcast<Simd>(q));
    });
  }

  template <Output kOutput>
  [[gnu::flatten]] static void lift(std::uint64_t* out, const std::int64_t* values,
                                    std::size_t count, std::uint64_t q) {
    emit<Simd, kOutput>(out, count, q, [&](auto block) {
      return Simd::reduce_once(block.read(values) + q, broadcast<Simd>(q));
    });
  }

  template <Output kOutput>
  [[gnu::flatten]] static void lift_small(std::uint64_t* out, const std::int8_t* values,
                                          std::size_t count, std::uint64_t factor,
                                          std::uint64_t q) {
    const auto times = [&](auto multiplier) {
      emit<Simd, kOutput>(out, count, q, [&](auto block) {
        return Simd::reduce_once(block.read(values) * multiplier() + q, broadcast<Simd>(q));
      });
    };
    if (factor == 1) {
      times([] { return std::uint64_t{1}; });
    } else {
      times([factor] { return factor; });
    }
  }

  [[gnu::flatten]] static void center(std::int64_t* out, const std::uint64_t* values,
                                      std::size_t count, std::uint64_t q) {
    for_each_block<Simd>(count, [&](auto block) {
      block.write(out, Simd::reduce_once(block.read(values) + q / 2, broadcast<Simd>(q)) - q / 2);
    });
  }
};

template <class Arithmetic>
class Products {
 public:
  template <Output kOutput>
  [[gnu::flatten]] static void multiply(std::uint64_t* out, const std::uint64_t* a,
                                        const std::uint64_t* b, std::size_t count, Prime q) {
    const Arithmetic arithmetic(q);
    emit<Simd, kOutput>(out, count, q.value, [&](auto block) {
      return arithmetic.multiply(block.read(a), block.read(b));
    });
  }

  template <Output kOutput>
  [[gnu::flatten]] static void scale(std::uint64_t* out, const std::uint64_t* a, std::size_t count,
                                     Factor factor, Prime q) {
    const auto times_factor = scaler(factor, q);
    emit<Simd, kOutput>(out, count, q.value,
                        [&](auto block) { return times_factor(block.read(a)); });
  }

  template <Output kOutput>
  [[gnu::flatten]] static void scale_small(std::uint64_t* out, const std::int8_t* values,
                                           std::size_t count, Factor factor, Prime q) {
    const auto times_factor = scaler(factor, q);
    const std::uint64_t offset = multiple_above(INT8_MAX, q);
    emit<Simd, kOutput>(out, count, q.value,
                        [&](auto block) { return times_factor(block.read(values) + offset); });
  }

  // The bits of a word below the modulus's top bit are a residue already; the rest are scaled.
  template <Output kOutput>
  [[gnu::flatten]] static void reduce(std::uint64_t* out, const std::int64_t* values,
                                      std::size_t count, Factor top_bit, Prime q) {
    const auto times_top_bit = scaler(top_bit, q);
    const std::uint64_t offset = multiple_above(INT64_MAX, q);
    const Words shift = broadcast<Simd>(q.bits - 1);
    emit<Simd, kOutput>(out, count, q.value, [&](auto block) {
      const Words value = block.read(values);
      const Words word = value + (Simd::sign_mask(value) & offset);
      return Simd::reduce_once(times_top_bit(word >> shift) + (word & (top_bit.value - 1)),
                               broadcast<Simd>(q.value));
    });
  }

 private:
  using Simd = typename Arithmetic::Simd;
  using Words = typename Simd::Words;

  static std::uint64_t multiple_above(std::uint64_t limit, Prime q) {
    return (limit / q.value + 1) * q.value;
  }

  static auto scaler(Factor factor, Prime q) {
    const Factor encoded = Arithmetic::encode(factor, q);
    return [arithmetic = Arithmetic(q), value = broadcast<Simd>(encoded.value),
            fraction = broadcast<Simd>(encoded.fraction)](Words operand) {
      return arithmetic.leave(arithmetic.product(arithmetic.enter(operand), value, fraction));
    };
  }
};

// One full product a cycle is about what vectors reach once they have to split 60-bit operands.
inline Uint128 scalar_dot(const std::uint64_t* a, const std::uint64_t* b, std::size_t count) {
  Uint128 even = 0;  // two carry chains
  Uint128 odd = 0;
  for (std::size_t i = 0; i + 1 < count; i += 2) {
    even += Uint128{a[i]} * b[i];
    odd += Uint128{a[i + 1]} * b[i + 1];
  }
  if (count % 2 == 1) even += Uint128{a[count - 1]} * b[count - 1];
  return even + odd;
}

template <class Simd>
Uint128 sum_of_lanes(typename Simd::Words words) {
  Uint128 sum = 0;
  for (std::size_t i = 0; i < Simd::kWidth; ++i) sum += lane<Simd>(words, i);
  return sum;
}

}  // namespace
}  // namespace hecache::kernels
