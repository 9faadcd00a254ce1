// CKKS's map between n complex slots and n complex coefficients w, in double precision. With z the
// root of unity exp(2 pi i / 4n), slot j is the sum over k of w[k] * z^(k * 5^j).
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace hecache::openfhe {

// n real parts, and n imaginary ones.
struct Complexes {
  std::span<double> real;
  std::span<double> imaginary;
};

class Embedding {
 public:
  // `size` is n, a power of two.
  explicit Embedding(std::size_t size);

  [[nodiscard]] std::size_t size() const { return places_.size(); }
  // Where slot j lies in what `to_slots` makes and `to_coefficients` takes.
  [[nodiscard]] std::size_t place(std::size_t slot) const { return places_[slot]; }
  // Of either direction, in the Euclidean norm.
  [[nodiscard]] double relative_error() const;

  void to_slots(Complexes values) const;
  // Also multiplies by `factor`.
  void to_coefficients(Complexes values, double factor) const;

 private:
  // Entry h + k is exp(pi i k / h) for each power of two h below n, and entry n + k is z^k.
  std::vector<double> cosines_;
  std::vector<double> sines_;
  std::vector<std::uint32_t> places_;
};

}  // namespace hecache::openfhe
