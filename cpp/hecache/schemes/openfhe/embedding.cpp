// As 5^j is 1 + 4r for some r, slot j is entry r of the Fourier transform of w[k] * z^k.
#include "hecache/schemes/openfhe/embedding.hpp"

#include <bit>
#include <cmath>
#include <numbers>
#include <type_traits>

#include "hecache/schemes/openfhe/slot_order.hpp"

namespace hecache::openfhe {
namespace {

// (a, b) becomes (a + b', a - b'), where b' is b over the twiddle.
void merge(double* __restrict a_real, double* __restrict a_imaginary, double* __restrict b_real,
           double* __restrict b_imaginary, const double* cosines, const double* sines,
           std::size_t count) {
  for (std::size_t k = 0; k < count; ++k) {
    const double real = b_real[k] * cosines[k] + b_imaginary[k] * sines[k];
    const double imaginary = b_imaginary[k] * cosines[k] - b_real[k] * sines[k];
    b_real[k] = a_real[k] - real;
    b_imaginary[k] = a_imaginary[k] - imaginary;
    a_real[k] += real;
    a_imaginary[k] += imaginary;
  }
}

// (a, b) becomes (a + b, a - b times the twiddle).
void split(double* __restrict a_real, double* __restrict a_imaginary, double* __restrict b_real,
           double* __restrict b_imaginary, const double* cosines, const double* sines,
           std::size_t count) {
  for (std::size_t k = 0; k < count; ++k) {
    const double real = a_real[k] - b_real[k];
    const double imaginary = a_imaginary[k] - b_imaginary[k];
    a_real[k] += b_real[k];
    a_imaginary[k] += b_imaginary[k];
    b_real[k] = real * cosines[k] - imaginary * sines[k];
    b_imaginary[k] = real * sines[k] + imaginary * cosines[k];
  }
}

// One butterfly between each two entries that lie `half` apart.
template <auto kButterflies>
void stage(Complexes values, const double* cosines, const double* sines, std::size_t half) {
  const auto run = [&](auto length) {
    for (std::size_t at = 0; at < values.real.size(); at += 2 * length) {
      kButterflies(&values.real[at], &values.imaginary[at], &values.real[at + length],
                   &values.imaginary[at + length], cosines + length, sines + length, length);
    }
  };
  // Short loops are only fast if their length is a constant.
  if (half == 1) return run(std::integral_constant<std::size_t, 1>());
  if (half == 2) return run(std::integral_constant<std::size_t, 2>());
  if (half == 4) return run(std::integral_constant<std::size_t, 4>());
  return run(half);
}

}  // namespace

Embedding::Embedding(std::size_t size)
    : cosines_(2 * size), sines_(2 * size), places_(powers_of_five(size, 4 * size)) {
  for (std::size_t k = 0; k < size; ++k) {
    const double angle = std::numbers::pi * static_cast<double>(k) / static_cast<double>(2 * size);
    cosines_[size + k] = std::cos(angle);
    sines_[size + k] = std::sin(angle);
    places_[k] = reverse_bits(places_[k] / 4, size);
  }
  // The powers of z cover a quarter of the circle, and z^n is i.
  for (std::size_t half = 1; half < size; half *= 2) {
    for (std::size_t k = 0; k < half; ++k) {
      const std::size_t power = 2 * size / half * k;
      cosines_[half + k] = power < size ? cosines_[size + power] : -sines_[power];
      sines_[half + k] = power < size ? sines_[size + power] : cosines_[power];
    }
  }
}

// In units of 2^-53, an angle is off by under 1.6, and its cosine and sine by under 1 more each, so
// a twiddle is off by under 3. A stage then loses under 9 (Higham, "Accuracy and Stability of
// Numerical Algorithms", theorem 24.2). The twist and the factor count as two more stages, of under
// 8. Two stages have exact twiddles and lose 1 each, which makes up for the excess of 14 others.
double Embedding::relative_error() const { return (std::countr_zero(size()) + 2) * 8 * 0x1p-53; }

void Embedding::to_slots(Complexes values) const {
  const std::size_t n = size();
  for (std::size_t k = 0; k < n; ++k) {
    const double real = values.real[k];
    const double imaginary = values.imaginary[k];
    values.real[k] = real * cosines_[n + k] - imaginary * sines_[n + k];
    values.imaginary[k] = real * sines_[n + k] + imaginary * cosines_[n + k];
  }
  for (std::size_t half = n / 2; half > 0; half /= 2) {
    stage<split>(values, cosines_.data(), sines_.data(), half);
  }
}

void Embedding::to_coefficients(Complexes values, double factor) const {
  const std::size_t n = size();
  for (std::size_t half = 1; half < n; half *= 2) {
    stage<merge>(values, cosines_.data(), sines_.data(), half);
  }
  factor /= static_cast<double>(n);
  for (std::size_t k = 0; k < n; ++k) {
    const double real = values.real[k] * factor;
    const double imaginary = values.imaginary[k] * factor;
    values.real[k] = real * cosines_[n + k] + imaginary * sines_[n + k];
    values.imaginary[k] = imaginary * cosines_[n + k] - real * sines_[n + k];
  }
}

}  // namespace hecache::openfhe
