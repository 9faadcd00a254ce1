// Fills the tables of a kernel set from the generic algorithms.
#pragma once

#include "hecache/kernels/generic/cosine.hpp"
#include "hecache/kernels/generic/decimals.hpp"
#include "hecache/kernels/generic/encryption.hpp"
#include "hecache/kernels/generic/mask.hpp"
#include "hecache/kernels/generic/packing.hpp"
#include "hecache/kernels/generic/pointwise.hpp"
#include "hecache/kernels/generic/sampling.hpp"
#include "hecache/kernels/generic/shifts.hpp"
#include "hecache/kernels/generic/switching.hpp"
#include "hecache/kernels/generic/symmetric.hpp"
#include "hecache/kernels/generic/transform.hpp"
#include "hecache/kernels/kernel_set.hpp"

namespace hecache::kernels {
namespace {

// kDepth is the number of layers in each pass of a transform.
template <class Arithmetic, unsigned kDepth>
consteval ProductKernels product_kernels(decltype(ProductKernels::dot) dot) {
  using Pointwise = Products<Arithmetic>;
  return {
      .encode = Arithmetic::encode,
      .forward = Transform<Arithmetic, kDepth>::forward,
      .inverse = Transform<Arithmetic, kDepth>::inverse,
      .inverse_product = Encryption<Arithmetic, kDepth>::inverse_product,
      .inverse_noisy_product = Encryption<Arithmetic, kDepth>::inverse_noisy_product,
      .encrypt_zero = Encryption<Arithmetic, kDepth>::encrypt_zero,
      .multiply = Pointwise::template multiply<Output::kAssign>,
      .multiply_add = Pointwise::template multiply<Output::kAdd>,
      .multiply_mask_add = MaskProduct<Arithmetic, kDepth>::add,
      .multiply_mask_add_lazily = MaskProduct<Arithmetic, kDepth>::add_lazily,
      .settle_mask_products = MaskProduct<Arithmetic, kDepth>::settle,
      .mask_lanes = Arithmetic::Simd::kWidth,
      .multiply_add_pairs = Switching<Arithmetic>::template multiply_add_pairs<>,
      .half_butterfly = Switching<Arithmetic>::half_butterfly,
      .scale = Pointwise::template scale<Output::kAssign>,
      .scale_add = Pointwise::template scale<Output::kAdd>,
      .scale_small = Pointwise::template scale_small<Output::kAssign>,
      .scale_small_add = Pointwise::template scale_small<Output::kAdd>,
      .reduce = Pointwise::template reduce<Output::kAssign>,
      .reduce_add = Pointwise::template reduce<Output::kAdd>,
      .dot = dot,
      .add_symmetric = SymmetricProduct<Arithmetic, kDepth>::add,
      .multiply_symmetric_add = SymmetricProduct<Arithmetic, kDepth>::multiply_add,
  };
}

template <class Simd>
consteval StreamKernels stream_kernels() {
  return {
      .add = Linear<Simd>::add,
      .add_several = Linear<Simd>::template add_several<kMostAddends>,
      .subtract = Linear<Simd>::subtract,
      .add_shifted = Shifts<Simd>::add,
      .add_shifted_multiples = Shifts<Simd>::add_multiples,
      .sum_selected = sum_selected_words<Simd>,
      .lift = Linear<Simd>::template lift<Output::kAssign>,
      .lift_add = Linear<Simd>::template lift<Output::kAdd>,
      .lift_small = Linear<Simd>::template lift_small<Output::kAssign>,
      .lift_small_add = Linear<Simd>::template lift_small<Output::kAdd>,
      .center = Linear<Simd>::center,
      .random_digits = cut_random_digits<Simd>,
      .ternary = Sampling<Simd>::ternary,
      .binomial = Sampling<Simd>::binomial,
      .truncate = Sampling<Simd>::truncate,
      .pack = Packing<Simd>::pack,
      .unpack = Packing<Simd>::unpack,
      .scan_decimals = Decimals<Simd>::scan,
      .round_scaled = Decimals<Simd>::round_scaled,
      .cosines_from_slots = Cosines<Simd>::from_slots,
      .cosines_to_slots = Cosines<Simd>::to_slots,
      .round_wide = Cosines<Simd>::round,
  };
}

}  // namespace
}  // namespace hecache::kernels
