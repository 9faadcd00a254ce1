// What BGV and CKKS share under a key from OpenFHE. They differ in how slots sit in a polynomial.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "hecache/kernels/kernels.hpp"
#include "hecache/ring/ring.hpp"
#include "hecache/schemes/keys.hpp"
#include "hecache/schemes/openfhe/ciphertext.hpp"

namespace hecache::openfhe {

// A message as a polynomial, whose coefficient i is low[i] + 2^kLowBits * high[i].
struct Encoded {
  static constexpr unsigned kLowBits = 50;

  SecretBuffer<std::int64_t> low;
  SecretBuffer<std::int64_t> high;  // may be empty
  std::uint64_t low_bound = 0;
  std::uint64_t high_bound = 0;

  void lift(kernels::Residues out, const Modulus& q) const;
};

class Scheme : public hecache::Scheme {
 public:
  // Throws std::invalid_argument, with the name of the setting, for what cannot be matched.
  static std::shared_ptr<Scheme> make(Parameters parameters);
  static std::shared_ptr<Scheme> read(Kind kind, Reader& reader);

  [[nodiscard]] const Parameters& parameters() const { return parameters_; }
  [[nodiscard]] const Ring& ring() const { return *ring_; }
  [[nodiscard]] KeyId key_id() const;

  // A fresh ciphertext of zero with this much noise, whose elements are yet to be filled.
  [[nodiscard]] std::unique_ptr<Ciphertext> blank(double noise) const;
  // Checks one that OpenFHE made.
  [[nodiscard]] std::unique_ptr<Ciphertext> adopt(CiphertextData data) const;
  // Raises the ciphertext's bounds for the message, which the caller then has to add. Throws
  // CapacityError, and changes nothing, if a limit would be passed.
  [[nodiscard]] Encoded admit(Ciphertext& ciphertext, const Message& message) const;
  // `digits` are the coefficients of the message plus noise, as Ring::mixed_radix gives them.
  virtual void decode(const Ciphertext& ciphertext, std::span<const std::int64_t> digits,
                      Plaintext out) const = 0;
  // Whether OpenFHE can still compute on ciphertexts with this noise and error. Under BGV the
  // product of two has to decrypt, and under CKKS their integers have to be told apart.
  [[nodiscard]] virtual bool is_usable(const Bounds& bounds) const = 0;

  [[nodiscard]] std::size_t slots() const final { return parameters_.batch_size; }
  [[nodiscard]] std::size_t ciphertext_memory(std::size_t count) const final;
  [[nodiscard]] Bounds limits() const final { return limits_; }
  void add_plain(hecache::Ciphertext& ciphertext, const Message& message) const final;
  // Both have one form, unless `sum` is a fresh zero.
  [[nodiscard]] bool try_add(hecache::Ciphertext& sum,
                             const hecache::Ciphertext& other) const final;
  [[nodiscard]] std::unique_ptr<hecache::Ciphertext> copy(
      const hecache::Ciphertext& ciphertext) const final;
  void multiply(hecache::Ciphertext& ciphertext, std::int64_t factor) const final;

  // These three throw Error: sums across slots are left to OpenFHE.
  [[nodiscard]] Bounds weigh(const hecache::Ciphertext& ciphertext, const Norms& norms) const final;
  [[nodiscard]] std::unique_ptr<Operand> operand(const hecache::Ciphertext& ciphertext) const final;
  [[nodiscard]] std::unique_ptr<Accumulator> accumulator() const final;

  void write(Writer& writer) const final;
  void write_ciphertext(Writer& writer, const hecache::Ciphertext& ciphertext,
                        std::size_t count) const final;
  [[nodiscard]] std::unique_ptr<hecache::Ciphertext> read_ciphertext(Reader& reader,
                                                                     std::size_t count) const final;

 protected:
  Scheme(Parameters parameters, std::size_t most_slots);

  // For the constructors. `fresh` has no elements.
  void set_up(CiphertextData fresh, const Bounds& limits);
  [[nodiscard]] const CiphertextData& fresh() const { return fresh_; }
  // Throws std::invalid_argument unless it is our own, in the fresh form and not yet made exact.
  void require_fresh(const Ciphertext& ciphertext) const;

  // FLEXIBLEAUTOEXT has a small last prime, which OpenFHE divides out before the first product.
  [[nodiscard]] bool is_extended() const {
    return parameters_.scaling == Scaling::kFlexibleAutoExt;
  }
  [[nodiscard]] std::size_t main_limbs() const { return ring().limbs() - (is_extended() ? 1 : 0); }
  [[nodiscard]] double extra_prime() const {
    return is_extended() ? static_cast<double>(ring().primes().back()) : 1;
  }

  // Under CKKS, the scale of a fresh ciphertext without the extra prime.
  [[nodiscard]] virtual double level_scale() const { return 1; }
  // Under CKKS, gives it the form of OpenFHE's own product with a real: that scale squared, and no
  // extra prime. The other residues stay as they are.
  void lower(Ciphertext& ciphertext) const;

  [[nodiscard]] virtual Encoded encode(const Message& message) const = 0;
  // What noise, and a message of `count` values within this bound, each add to Bounds::error.
  [[nodiscard]] virtual double noise_error(double /*noise*/) const { return 0; }
  [[nodiscard]] virtual double message_error(double /*bound*/, std::size_t /*count*/) const {
    return 0;
  }
  // The fields of a ciphertext that only one of the schemes uses.
  virtual void check_scale(const CiphertextData& data) const = 0;

 private:
  void write_identity(Writer& writer) const;
  void check(const CiphertextData& data) const;

  Parameters parameters_;
  std::shared_ptr<const Ring> ring_;
  CiphertextData fresh_;
  Bounds limits_;
};

std::shared_ptr<Scheme> make_bgv(Parameters parameters);
std::shared_ptr<Scheme> make_ckks(Parameters parameters);

// Throws std::invalid_argument unless the context can be matched.
void require_supported(bool condition, const std::string& setting, const std::string& remedy);

}  // namespace hecache::openfhe
