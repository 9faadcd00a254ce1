// CKKS in OpenFHE's packing. With n slots, complex coefficient k of the embedding, times the scale,
// is coefficient k * N / 2n of the message plus i times the one N / 2 further on.
#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <stdexcept>
#include <utility>

#include "hecache/schemes/abilities.hpp"
#include "hecache/schemes/openfhe/embedding.hpp"
#include "hecache/schemes/openfhe/scheme.hpp"
#include "hecache/schemes/rlwe/noise.hpp"

namespace hecache::openfhe {
namespace {

// Reals decrypt to multiples of 2^kExponent, which is finer than OpenFHE's precision.
constexpr int kExponent = -56;
// The steps of a ciphertext from OpenFHE then fit an Int128.
constexpr double kLargestForeign = 0x1p70;
// The share of the modulus that is left for noise.
constexpr double kNoiseShare = 0x1p-10;
constexpr double kLowRadix = std::uint64_t{1} << Encoded::kLowBits;

class Ckks final : public Scheme, public RatioProducts {
 public:
  Ckks(Parameters given, std::size_t most_slots)
      : Scheme(std::move(given), most_slots), embedding_(checked_slots()) {
    require_supported(parameters().plaintext_modulus < 60, "a ScalingModSize of 60 or more",
                      "use OpenFHE's 64-bit build");
    // As in OpenFHE, a value has only to fit a fresh ciphertext. The encoder has a limit too.
    const double first = extra_prime() * level_scale();
    const double room = std::min(ring().modulus() / 2, kLowRadix * 0x1p50);
    const double limit = std::min(room / first * (1 - kNoiseShare), 0x1p52);
    CiphertextData form;
    form.scaling_factor = first;
    form.slots = static_cast<std::uint32_t>(slots());
    set_up(std::move(form),
           {limit, (ring().modulus() / 2 - limit * first) / 2 / rlwe::kTailFactor});
  }

  [[nodiscard]] SchemeTag tag() const override { return SchemeTag::kOpenFheCkks; }
  [[nodiscard]] std::string name() const override { return "OpenFHE CKKS"; }
  [[nodiscard]] bool is_exact() const override { return false; }
  [[nodiscard]] bool is_usable(const Bounds& bounds) const override { return bounds.error < 0.25; }

  [[nodiscard]] Grid grid(const hecache::Ciphertext& any) const override {
    const Ciphertext& ciphertext = cast(any);
    const Bounds& bounds = ciphertext.bounds;
    if (ciphertext.foreign) return {kExponent, kLargestForeign};
    if (ciphertext.divisor == 0) {
      return {kExponent, std::min(round_up(bounds.value + bounds.error), kLargestForeign)};
    }
    const double largest = round_up(bounds.value * static_cast<double>(ciphertext.divisor));
    return {0, std::min(largest, kLargestForeign)};
  }

  void decode(const Ciphertext& ciphertext, std::span<const std::int64_t> digits,
              Plaintext out) const override {
    const std::size_t n = ciphertext.data.slots;
    std::optional<Embedding> sparser;
    const Embedding& embedding = n == slots() ? embedding_ : sparser.emplace(n);
    SecretBuffer<double> parts = coefficients(ciphertext.data, digits);
    const Complexes values{parts.span().first(n), parts.span().last(n)};
    embedding.to_slots(values);
    if (ciphertext.foreign) require_real(values);

    const Grid steps = grid(ciphertext);
    const double factor = ciphertext.divisor != 0 ? static_cast<double>(ciphertext.divisor)
                                                  : std::ldexp(1.0, -kExponent);
    const double most = std::ldexp(steps.largest, -steps.exponent);
    const auto step = [&](std::size_t slot) {
      if (slot >= n) throw std::invalid_argument("there are not that many slots");
      const double rounded = std::rint(values.real[embedding.place(slot)] * factor);
      if (!(std::abs(rounded) <= most)) throw_out_of_bounds();
      return rounded;
    };
    if (const auto* whole = std::get_if<std::span<Int128>>(&out)) {
      for (std::size_t j = 0; j < whole->size(); ++j) (*whole)[j] = static_cast<Int128>(step(j));
      return;
    }
    const auto reals = std::get<std::span<double>>(out);
    for (std::size_t j = 0; j < reals.size(); ++j) reals[j] = step(j) / factor;
  }

  // Spends a level, as OpenFHE's EvalMult does. The ciphertext is one mask or the sum of two, and
  // `product_bound` holds for each.
  void multiply_ratio(hecache::Ciphertext& any, const Ratio& ratio) const override {
    Ciphertext& ciphertext = cast(any);
    require_fresh(ciphertext);
    const Bounds after = ratio_bounds(ciphertext.bounds, ratio);
    const double room = ring().modulus() / 2 / fresh().scaling_factor / level_scale();
    if (main_limbs() < 3 || !(2 * after.value + after.error <= room * (1 - kNoiseShare)) ||
        !(after.noise <= limits().noise)) {
      throw CapacityError(
          "this OpenFHE context has too little room for a product with a real, which spends a "
          "level and has to leave one; raise its MultiplicativeDepth, to 2 at least");
    }

    const double quotient = std::abs(ratio.numerator) / static_cast<double>(ratio.denominator);
    const auto size = static_cast<Uint128>(quotient * level_scale());
    const std::int64_t sign = 1 - 2 * static_cast<std::int64_t>(std::signbit(ratio.numerator));
    for (Polynomial& element : ciphertext.data.elements) {
      for (std::size_t i = 0; i < element.limbs(); ++i) {
        const Modulus& q = ring().prime(i);
        kernels::scale(element.limb(i), element.limb(i), q.multiply(q.reduce(size), q.lift(sign)),
                       q);
      }
      if (is_extended()) divide_by_extra_prime(element);
    }
    lower(ciphertext);
    ciphertext.bounds = after;
  }

 private:
  [[nodiscard]] Bounds ratio_bounds(const Bounds& before, const Ratio& ratio) const {
    const double scale = level_scale();
    // Dividing by the extra prime moves each coefficient of c0 and c1 by up to a half.
    const double rounding = static_cast<double>(ring().size() + 1) / 2;
    // The rest of a mask's error is in proportion to its value, and so to the product.
    const double absolute = noise_error(before.noise) + 2 * message_error(0, 1);
    const double cut = (before.value + before.error) / scale;  // the multiplier becomes an integer
    const double error = absolute * ratio.bound + 2 * message_error(ratio.product_bound, 1) + cut +
                         2 * static_cast<double>(slots()) * rounding / (scale * scale);
    return {ratio.product_bound,
            round_up(before.noise * ratio.bound * scale / extra_prime() + rounding),
            round_up(error + std::ldexp(1.0, kExponent))};
  }

  // Rounds to the nearest, and leaves the last limb of no use.
  void divide_by_extra_prime(Polynomial& element) const {
    const std::size_t last = main_limbs();
    const Modulus& extra = ring().prime(last);
    SecretBuffer<std::int64_t> remainder(ring().size());
    kernels::inverse(element.limb(last), ring().tables(last));
    kernels::center(remainder, element.limb(last), extra);
    SecretBuffer<std::uint64_t> limb(ring().size());
    for (std::size_t i = 0; i < last; ++i) {
      const Modulus& q = ring().prime(i);
      kernels::lift(limb, remainder, extra.value() / 2, q);
      kernels::forward(limb, ring().tables(i));
      kernels::subtract(limb, element.limb(i), limb, q);
      kernels::scale(element.limb(i), limb, q.inverse(q.reduce(extra.value())), q);
    }
  }

  [[nodiscard]] double prime(std::size_t i) const {
    return static_cast<double>(ring().prime(i).value());
  }
  [[nodiscard]] bool is_fixed() const { return parameters().scaling < Scaling::kFlexibleAuto; }
  [[nodiscard]] double nominal_scale() const {
    return std::ldexp(1.0, static_cast<int>(parameters().plaintext_modulus));
  }

  [[nodiscard]] std::size_t checked_slots() const {
    require_supported(std::has_single_bit(slots()), "the BatchSize " + std::to_string(slots()),
                      "use a power of two");
    return slots();
  }

  [[nodiscard]] double level_scale() const override {
    return is_fixed() || main_limbs() == 1 ? nominal_scale() : prime(main_limbs() - 1);
  }

  // The n real parts of the embedding's coefficients, and then the n imaginary ones.
  [[nodiscard]] SecretBuffer<double> coefficients(const CiphertextData& data,
                                                  std::span<const std::int64_t> digits) const {
    const std::size_t size = ring().size();
    SecretBuffer<double> out(std::size_t{2} * data.slots);
    out.wipe();
    const std::size_t gap = size / out.size();
    // The fixed techniques ignore the factor that a ciphertext states.
    const double scale =
        is_fixed() ? std::pow(nominal_scale(), data.noise_scale_degree) : data.scaling_factor;
    double radix = 1 / scale;
    for (std::size_t i = 0; i < digits.size() / size; radix *= prime(i++)) {
      for (std::size_t k = 0; k < out.size(); ++k) {
        out[k] += static_cast<double>(digits[i * size + k * gap]) * radix;
      }
    }
    return out;
  }

  // Noise is as large in the imaginary parts as in the real ones, and only there can it be seen.
  // OpenFHE also gives up at five bits of precision.
  static void require_real(Complexes values) {
    double largest = 0;
    double energy = 0;
    for (const double real : values.real) largest = std::max(largest, std::abs(real));
    for (const double imaginary : values.imaginary) energy += imaginary * imaginary;
    const double noise = std::sqrt(energy / static_cast<double>(values.real.size()));
    if (!(noise <= 0x1p-5 + largest * 0x1p-24 && largest <= kLargestForeign)) {
      throw CapacityError(
          "a ciphertext from OpenFHE does not hold real numbers below 2^70: it overflowed, has too "
          "much noise, is complex or was altered; use smaller values, or a greater "
          "MultiplicativeDepth or FirstModSize");
    }
  }

  [[nodiscard]] Encoded encode(const Message& message) const override {
    const std::size_t n = slots();
    SecretBuffer<double> parts(2 * n);
    parts.wipe();
    std::visit(
        [&](auto values) {
          for (std::size_t j = 0; j < values.size(); ++j) {
            parts[embedding_.place(j)] = static_cast<double>(values[j]);
          }
        },
        message.values);
    embedding_.to_coefficients({parts.span().first(n), parts.span().last(n)},
                               fresh().scaling_factor);

    // A coefficient can pass 64 bits. Taking off its high part rounds nothing.
    const std::size_t size = ring().size();
    Encoded out{
        SecretBuffer<std::int64_t>(size), SecretBuffer<std::int64_t>(size),
        std::uint64_t{1} << (Encoded::kLowBits - 1),
        static_cast<std::uint64_t>(limits().value * fresh().scaling_factor / kLowRadix) + 2};
    kernels::round_scaled(out.high.span().first(2 * n), parts, 1 / kLowRadix);
    for (std::size_t k = 0; k < 2 * n; ++k)
      parts[k] -= static_cast<double>(out.high[k]) * kLowRadix;
    kernels::round_scaled(out.low.span().first(2 * n), parts, 1);
    if (2 * n < size) {
      spread(out.low, 2 * n);
      spread(out.high, 2 * n);
    }
    return out;
  }

  // Moves the first `count` entries evenly apart, with zeros between them.
  static void spread(std::span<std::int64_t> entries, std::size_t count) {
    std::ranges::fill(entries.subspan(count), 0);
    for (std::size_t k = count - 1; k > 0; --k) {
      entries[k * (entries.size() / count)] = std::exchange(entries[k], 0);
    }
  }

  // A slot's real part weighs the coefficients by a vector of length sqrt(n).
  [[nodiscard]] double noise_error(double noise) const override {
    const double slot_noise = rlwe::kTailFactor * noise * std::sqrt(static_cast<double>(slots()));
    return round_up(slot_noise / fresh().scaling_factor + std::ldexp(1.0, kExponent));
  }

  // Rounding 2n coefficients; the transform, there and back; and the sum of each one's digits,
  // whose terms come to at most thrice its size.
  [[nodiscard]] double message_error(double bound, std::size_t count) const override {
    const auto n = static_cast<double>(slots());
    const double digits = 12 * static_cast<double>(ring().limbs()) * 0x1p-53;
    const double relative = 2 * embedding_.relative_error() + digits;
    return n / fresh().scaling_factor + relative * std::sqrt(static_cast<double>(count)) * bound;
  }

  void check_scale(const CiphertextData& data) const override {
    require_valid(std::has_single_bit(data.slots), "the number of slots is not a power of two");
    require_valid(data.scaling_factor >= 1 && std::isfinite(data.scaling_factor) &&
                      data.noise_scale_degree >= 1 &&
                      data.noise_scale_degree * parameters().plaintext_modulus < 1000,
                  "a scaling factor is out of range");
    require_supported(data.slots <= slots(), "a ciphertext with more slots than the BatchSize",
                      "make the context with a BatchSize of " + std::to_string(data.slots));
  }

  Embedding embedding_;
};

}  // namespace

std::shared_ptr<Scheme> make_ckks(Parameters parameters) {
  const std::size_t most_slots = parameters.ring_size / 2;
  return std::make_shared<Ckks>(std::move(parameters), most_slots);
}

}  // namespace hecache::openfhe
