// The public key that lets a server apply automorphisms, and so pack sums.
// docs/formats/evaluation-keys.md specifies it, and packing.cpp derives its noise.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "hecache/base/job.hpp"
#include "hecache/kernels/kernels.hpp"
#include "hecache/random/samplers.hpp"
#include "hecache/schemes/bgv/bgv.hpp"
#include "hecache/schemes/keys.hpp"
#include "hecache/schemes/rlwe/keys.hpp"

namespace hecache::bgv {

// The map from p(X) to p(X^exponent), for an odd exponent. It only reorders transformed values.
class Automorphism {
 public:
  Automorphism(std::size_t ring_size, std::size_t exponent);

  // The two are transformed, as long as the ring, and do not overlap.
  void apply(kernels::Residues out, kernels::ConstResidues values) const;

 private:
  std::vector<std::uint16_t> sources_;
};

// Rows of residues that one loop reads side by side. A gap after each keeps them from competing for
// the same sets of the cache. They start uninitialised.
class StaggeredRows {
 public:
  StaggeredRows(std::size_t count, std::size_t width) : rows_(count, width + kGap) {}

  kernels::Residues operator[](std::size_t i) { return rows_.limb(i).first(rows_.width() - kGap); }
  kernels::ConstResidues operator[](std::size_t i) const {
    return rows_.limb(i).first(rows_.width() - kGap);
  }

 private:
  static constexpr std::size_t kGap = 40;

  Polynomial rows_;
};

// The largest sum over `errors` of |e(z)|^2, among the roots z of X^N + 1. No branch or address
// depends on the errors.
double largest_spectrum(std::span<const SmallPolynomial> errors);

// Immutable, so threads may share one. It does not encrypt or decrypt, and is therefore no `Key`.
class EvaluationKey {
 public:
  // Of all the entries, as they are stored.
  static constexpr std::size_t kMaxBytes = std::size_t{1} << 30U;

  // Level j has tau(X) = X^(N / 2^j + 1), which negates X^(2^j) and fixes its square. Its entries
  // go by prime, and then from the lowest digit. That of digit k of prime i is transformed (b, a),
  // with b + a*s = t*e, plus 2^(k * digit_bits) * tau(s) modulo prime i alone.
  //
  // In memory the entries are folded: modulo prime i, each entry k above 0 is less entry 0 times
  // 2^(k * digit_bits). Entry 0 then takes the whole residue there, which saves a transform.
  struct Level {
    Automorphism tau;
    Polynomial shift;         // X^(2^j), transformed
    std::vector<Seed> seeds;  // of each a
    // For each prime, the limbs of each entry's b and a in turn.
    std::vector<StaggeredRows> limbs;
  };

  // Picks the digit size. Throws std::invalid_argument for a key of another scheme, and
  // CapacityError if no digit size suits the parameters.
  static std::shared_ptr<EvaluationKey> generate(const SecretKey& key, Job& job);
  // The key without its context. Throws CorruptDataError.
  static std::shared_ptr<EvaluationKey> read(const Context& context, Reader& reader);
  void write(Writer& writer) const;

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const Scheme& scheme() const {
    return dynamic_cast<const Scheme&>(*context_.scheme);
  }
  // What `flood` rerandomises with. Null unless the parameters have room for flooding.
  [[nodiscard]] const rlwe::PublicKey* public_key() const { return public_.get(); }
  [[nodiscard]] const Level& level(std::size_t j) const { return levels_[j]; }
  [[nodiscard]] unsigned digit_bits() const { return digit_bits_; }
  // How many digits a residue of this prime is cut into.
  [[nodiscard]] unsigned digits(const Modulus& prime) const;
  // The noise, in the measure of noise.hpp, of the key switches that pack `count` sums.
  [[nodiscard]] double packing_noise(std::size_t count) const;

 private:
  // With no entries yet.
  EvaluationKey(Context context, unsigned digit_bits);

  // The next entry of a level, which is digit k of prime i.
  void add_entry(Level& level, std::size_t i, unsigned k, const Polynomial& b, const Polynomial& a,
                 const Seed& seed) const;

  Context context_;
  unsigned digit_bits_;
  std::vector<Level> levels_;
  std::shared_ptr<const rlwe::PublicKey> public_;
};

}  // namespace hecache::bgv
