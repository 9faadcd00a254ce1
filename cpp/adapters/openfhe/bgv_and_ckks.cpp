// How a value sits in OpenFHE's BGV and CKKS, and what that does to its bounds.
#include <algorithm>
#include <cmath>
#include <variant>

#include "adapters/openfhe/scheme.hpp"
#include "hecache/base/errors.hpp"
#include "hecache/schemes/abilities.hpp"
#include "hecache/schemes/rlwe/noise.hpp"

namespace hecache::foreign {
namespace {

py::list only(const auto& value) {
  py::list values;
  values.append(value);
  return values;
}

// The value is slot 0, since OpenFHE's coefficient packing stops at 32 bits.
class Bgv final : public OpenFheScheme, public ModularValues {
 public:
  Bgv(const py::object& shared_context, const py::object& private_key)
      : OpenFheScheme(shared_context), t_(context().attr("GetPlaintextModulus")().cast<Word>()) {
    // Decrypt divides by all primes but the first and takes them to be 1 modulo t, yet OpenFHE
    // chooses them by the low 32 bits of t. A decryption of 1 shows the factor that this leaves.
    const py::object one =
        context().attr("Encrypt")(private_key, context().attr("MakePackedPlaintext")(only(1)));
    correction_ = t_.power(residue(context().attr("Decrypt")(private_key, one)), t_.value() - 2);
  }

  [[nodiscard]] std::string name() const override { return "OpenFHE BGV"; }
  [[nodiscard]] std::uint64_t plaintext_modulus() const override { return t_.value(); }
  // Of the half of q that decryption allows, noise takes a half, and Decrypt's roundings the rest.
  [[nodiscard]] Bounds limits() const override {
    const auto t = static_cast<double>(t_.value());
    return {(t - 1) / 2, modulus() / round_up(4 * t)};
  }

  void decrypt(const Handle& key, const Ciphertext& ciphertext, Plaintext out) const override {
    Word word = 0;
    call([&] { word = t_.multiply(residue(decrypted(key, ciphertext)), correction_); });
    const auto value = static_cast<std::int64_t>(word > t_.value() / 2 ? word - t_.value() : word);
    if (std::abs(static_cast<double>(value)) > ciphertext.bounds.value) throw_out_of_bounds();
    std::get<std::span<std::int64_t>>(out)[0] = value;
  }

 private:
  using Word = std::uint64_t;

  // An encoding has coefficients of up to t, which grow like noise.
  [[nodiscard]] Bounds message_bounds(const Message& message, double noise) const override {
    return {message.bound, noise + 1};
  }
  [[nodiscard]] py::object encode(const Message& message) const override {
    const std::int64_t value = std::get<std::span<const std::int64_t>>(message.values)[0];
    return context().attr("MakePackedPlaintext")(only(value));
  }
  [[nodiscard]] Word residue(const py::object& plaintext) const {
    plaintext.attr("SetLength")(1);
    return t_.lift(plaintext.attr("GetPackedValue")()[py::int_(0)].cast<std::int64_t>());
  }

  Modulus t_;
  Word correction_ = 1;
};

// The context has one slot, so the value is the constant coefficient.
class Ckks final : public OpenFheScheme, public RatioProducts {
 public:
  explicit Ckks(const py::object& shared_context)
      : OpenFheScheme(shared_context),
        unit_(1 / context().attr("GetScalingFactorReal")(0).cast<double>()) {
    // OpenFHE builds its tables on first use, which is safe only while nothing else runs.
    context().attr("MakeCKKSPackedPlaintext")(only(1.0));
  }

  [[nodiscard]] std::string name() const override { return "OpenFHE CKKS"; }
  [[nodiscard]] bool is_exact() const override { return false; }
  // Together they keep an integer within 1/4 of its value.
  [[nodiscard]] Bounds limits() const override {
    return {std::min(0.125 / kPrecision, modulus() * unit_ / 4), 0.125 / kErrorPerNoise};
  }
  // A step is at most the error that the noise accounts for.
  [[nodiscard]] Grid grid(const Ciphertext& ciphertext) const override {
    const Bounds& bounds = ciphertext.bounds;
    const double step = std::max(kErrorPerNoise * bounds.noise, unit_);
    return {bounds.error == 0 ? 0 : std::ilogb(step), round_up(bounds.value + bounds.error)};
  }

  void decrypt(const Handle& key, const Ciphertext& ciphertext, Plaintext out) const override {
    double value = 0;
    call([&] {
      value = decrypted(key, ciphertext).attr("GetRealPackedValue")()[py::int_(0)].cast<double>();
    });
    const auto [exponent, largest] = grid(ciphertext);
    const double steps = std::round(std::ldexp(value, -exponent));
    value = std::ldexp(steps, exponent);
    if (!(std::abs(value) <= largest)) throw_out_of_bounds();
    if (const auto* whole = std::get_if<std::span<Int128>>(&out)) {
      (*whole)[0] = static_cast<Int128>(steps);
    } else {
      std::get<std::span<double>>(out)[0] = value;
    }
  }

  void multiply_ratio(Ciphertext& ciphertext, const Ratio& ratio) const override {
    // The ratio is rounded to a double, and then to within two units.
    const Bounds& before = ciphertext.bounds;
    Bounds after{ratio.product_bound,
                 round_up(before.noise * ratio.bound + (2 * before.value + kLeastNoise) * unit_ +
                          0x1p-51 * ratio.product_bound)};
    if (!ratio.whole) after.error = own_error(after);
    // Sums are held to the same limits at either scale.
    if (modulus() * unit_ * unit_ / 4 < limits().value || after.load(limits()) > 1) {
      throw CapacityError(
          "this OpenFHE CKKS key has too little room for a product with a real; use "
          "he.openfhe.CKKS(depth=2)");
    }
    multiply_real(ciphertext, ratio.numerator / static_cast<double>(ratio.denominator));
    ciphertext.bounds = after;
  }

 private:
  // Decrypt adds Gaussian noise of its own, with sqrt(2) times another coefficient as its
  // deviation.
  static constexpr double kErrorPerNoise = 1 + 1.5 * rlwe::kTailFactor;
  // It also returns a double, after a few roundings.
  static constexpr double kPrecision = 0x1p-50;

  // In units. Encoding is off by at most one, and Decrypt takes the noise to be sqrt(N) / 8 or
  // more.
  static constexpr double kLeastNoise = 32;

  // With the rounding to the grid.
  [[nodiscard]] static double own_error(const Bounds& bounds) {
    return round_up(1.5 * kErrorPerNoise * bounds.noise + kPrecision * bounds.value);
  }

  [[nodiscard]] Bounds message_bounds(const Message& message, double noise) const override {
    Bounds bounds{message.bound, (noise + kLeastNoise) * unit_};
    if (std::holds_alternative<std::span<const double>>(message.values)) {
      bounds.error = own_error(bounds);
    }
    return bounds;
  }
  // An integer that joins a real is no longer rounded back, so its error counts.
  [[nodiscard]] Bounds sum_bounds(const Bounds& a, const Bounds& b) const override {
    const auto as_real = [](const Bounds& each) {
      return Bounds{each.value, each.noise, each.error == 0 ? own_error(each) : each.error};
    };
    return a.error == 0 && b.error == 0 ? a + b : as_real(a) + as_real(b);
  }

  // OpenFHE refuses to encode less than a unit.
  [[nodiscard]] py::object addend(const Message& message) const override {
    const double value =
        std::visit([](auto values) { return static_cast<double>(values[0]); }, message.values);
    return py::float_(std::abs(value) < unit_ ? 0 : value);
  }
  [[nodiscard]] py::object encode(const Message& message) const override {
    return context().attr("MakeCKKSPackedPlaintext")(only(addend(message)));
  }

  double unit_;  // 1 / scale
};

}  // namespace

std::shared_ptr<OpenFheScheme> make_bgv(const py::object& context, const py::object& private_key) {
  return std::make_shared<Bgv>(context, private_key);
}

std::shared_ptr<OpenFheScheme> make_ckks(const py::object& context) {
  return std::make_shared<Ckks>(context);
}

}  // namespace hecache::foreign
