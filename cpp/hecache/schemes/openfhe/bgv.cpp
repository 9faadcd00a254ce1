// BGV in OpenFHE's packing. With z the smallest root of unity of order 2N modulo t, slot j of the
// first half is the message at z^(5^j), and of the second half at z^(-5^j). The flexible scaling
// techniques keep every slot multiplied by a factor that the ciphertext states.
#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>
#include <vector>

#include "hecache/schemes/abilities.hpp"
#include "hecache/schemes/openfhe/scheme.hpp"
#include "hecache/schemes/openfhe/slot_order.hpp"
#include "hecache/schemes/rlwe/noise.hpp"

namespace hecache::openfhe {
namespace {

NttTables plaintext_tables(const Parameters& parameters) {
  const std::uint64_t t = parameters.plaintext_modulus;
  const std::size_t size = parameters.ring_size;
  require_supported(t > 1 && t >> 60U == 0 && t % (2 * size) == 1 && Modulus(t).is_prime() &&
                        std::ranges::count(parameters.primes, t) == 0,
                    "the PlaintextModulus " + std::to_string(t),
                    "packed slots need a prime that is 1 modulo " + std::to_string(2 * size));
  const Modulus modulus(t);
  const std::uint64_t root = smallest_root(size, modulus);
  require_supported(parameters.plaintext_root == 0 || parameters.plaintext_root == root,
                    "this plaintext root of unity", "leave it to OpenFHE");
  return {size, modulus, root};
}

// The largest magnitude, without a branch on any one value.
std::int64_t largest(std::span<const std::int64_t> values) {
  std::int64_t most = 0;
  for (const std::int64_t value : values) {
    const std::int64_t sign = value >> 63;
    const std::int64_t excess = ((value ^ sign) - sign) - most;
    most += excess & ~(excess >> 63);
  }
  return most;
}

class Bgv final : public Scheme, public ModularValues {
 public:
  Bgv(Parameters given, std::size_t size)
      : Scheme(std::move(given), size), tables_(plaintext_tables(parameters())), places_(size) {
    const std::vector<std::uint32_t> powers = powers_of_five(size / 2, 2 * size);
    for (std::size_t j = 0; j < size / 2; ++j) {
      places_[j] = reverse_bits(powers[j] / 2, size);
      places_[size / 2 + j] = static_cast<std::uint32_t>(size - 1 - places_[j]);
    }

    // The limit on noise keeps |m + t*v| under q/4, so it passes the check in `decode`.
    const std::uint64_t half = t().value() / 2;
    const double room = ring().modulus() / round_up(static_cast<double>(t().value())) / 4 - 1;
    CiphertextData form;
    form.scaling_factor_int = fresh_factor();
    set_up(std::move(form), {static_cast<double>(half) / (half >> 53U == 0 ? 1 : round_up(1)),
                             room / rlwe::kTailFactor});
  }

  [[nodiscard]] SchemeTag tag() const override { return SchemeTag::kOpenFheBgv; }
  [[nodiscard]] std::string name() const override { return "OpenFHE BGV"; }
  [[nodiscard]] std::uint64_t plaintext_modulus() const override { return t().value(); }

  // An estimate, like those by which OpenFHE chooses its primes. Dividing out the extra prime
  // leaves a rounding of variance N / 18. The product of two noises t*v is then t * t*v^2 *
  // sqrt(N), or twice that if they are one and the same, and has to stay under a quarter of what is
  // left.
  [[nodiscard]] bool is_usable(const Bounds& bounds) const override {
    // OpenFHE has made room for its own ciphertexts.
    if (bounds.noise <= 2 * rlwe::public_key_noise(ring().size())) return true;
    const auto size = static_cast<double>(ring().size());
    const double rounding = is_extended() ? std::sqrt(size / 18) : 0;
    const double noise =
        static_cast<double>(t().value()) * (bounds.noise / extra_prime() + rounding);
    const double product = 2 * std::sqrt(size) * noise * noise;
    return rlwe::kTailFactor * product <= ring().modulus() / extra_prime() / 4;
  }

  void decode(const Ciphertext& ciphertext, std::span<const std::int64_t> digits,
              Plaintext out) const override {
    const auto values = std::get<std::span<std::int64_t>>(out);
    if (values.size() > slots()) throw std::invalid_argument("there are not that many slots");
    const std::size_t size = ring().size();
    const std::size_t limbs = digits.size() / size;
    // Noise that has wrapped in one coefficient comes near q/2 in many others.
    const auto top = static_cast<std::int64_t>(ring().prime(limbs - 1).value());
    if (largest(digits.last(size)) > top / 8 * 3) {
      if (!ciphertext.foreign) throw_out_of_bounds();
      throw CapacityError(
          "a ciphertext from OpenFHE has too much noise to decrypt, or was altered; compute it in "
          "a context with a greater MultiplicativeDepth");
    }

    SecretPolynomial scratch(2, size);
    scratch.set_zero();
    const auto message = scratch.limb(0);
    const auto other = scratch.limb(1);
    std::uint64_t radix = t().inverse(ciphertext.data.scaling_factor_int);
    for (std::size_t i = 0; i < limbs; ++i) {
      const std::uint64_t prime = ring().prime(i).value();
      kernels::lift(other, digits.subspan(i * size, size), prime / 2, t());
      kernels::scale_add(message, other, radix, t());
      radix = t().multiply(radix, t().reduce(prime));
    }
    kernels::forward(message, tables_);
    for (std::size_t j = 0; j < values.size(); ++j) other[j] = message[places_[j]];
    kernels::center(values, other.first(values.size()), t());
    if (!ciphertext.foreign &&
        largest(values) > static_cast<std::int64_t>(ciphertext.bounds.value)) {
      throw_out_of_bounds();
    }
  }

 private:
  [[nodiscard]] const Modulus& t() const { return tables_.modulus(); }

  [[nodiscard]] std::uint64_t fresh_factor() const {
    const auto primes = ring().primes();
    const std::uint64_t last = t().reduce(primes.back());
    if (parameters().scaling == Scaling::kFlexibleAuto) return last;
    if (parameters().scaling == Scaling::kFlexibleAutoExt) {
      return t().multiply(last, t().reduce(primes[primes.size() - 2]));
    }
    // The fixed techniques keep no account of the primes that they divide by.
    require_supported(
        std::ranges::all_of(primes.subspan(1), [&](auto q) { return t().reduce(q) == 1; }),
        "a fixed ScalingTechnique with these primes", "use FLEXIBLEAUTOEXT");
    return 1;
  }

  [[nodiscard]] Encoded encode(const Message& message) const override {
    const auto values = std::get<std::span<const std::int64_t>>(message.values);
    Encoded out{SecretBuffer<std::int64_t>(ring().size()), {}, t().value() / 2};
    if (values.size() < out.low.size()) out.low.wipe();
    for (std::size_t j = 0; j < values.size(); ++j) out.low[places_[j]] = values[j];
    SecretBuffer<std::uint64_t> residues(ring().size());
    kernels::lift(residues, out.low, out.low_bound, t());
    kernels::scale(residues, residues, fresh().scaling_factor_int, t());
    kernels::inverse(residues, tables_);
    kernels::center(out.low, residues, t());
    return out;
  }

  void check_scale(const CiphertextData& data) const override {
    const std::uint64_t most = parameters().scaling < Scaling::kFlexibleAuto ? 1 : t().value() - 1;
    require_valid(data.scaling_factor_int != 0 && data.scaling_factor_int <= most,
                  "a scaling factor is out of range");
  }

  NttTables tables_;
  std::vector<std::uint32_t> places_;  // of each slot in the transformed message
};

}  // namespace

std::shared_ptr<Scheme> make_bgv(Parameters parameters) {
  const std::size_t size = parameters.ring_size;
  return std::make_shared<Bgv>(std::move(parameters), size);
}

}  // namespace hecache::openfhe
