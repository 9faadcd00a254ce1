// The parties of a shared key, and which of them hold each piece of its secret.
//
// The secret is a sum of pieces, with one for each set of N - threshold + 1 parties, all of whom
// hold it (replicated sharing: Ito, Saito and Nishizeki). Any `threshold` parties meet every such
// set, while any fewer miss one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "hecache/schemes/bgv/bgv.hpp"
#include "hecache/schemes/rlwe/keys.hpp"

namespace hecache::threshold {

// Bit i stands for party i.
using PartySet = unsigned;
constexpr bool has(PartySet set, std::size_t party) { return (set >> party & 1U) != 0; }

// Immutable and public. Parties are numbered in the order of their names' bytes.
class Group {
 public:
  // Throws std::invalid_argument, or CapacityError if the scheme has no room for flooding.
  Group(std::shared_ptr<const bgv::Scheme> scheme, std::vector<std::string> names,
        std::size_t threshold);
  static Group read(Reader& reader);
  void write(Writer& writer) const;

  [[nodiscard]] const std::shared_ptr<const bgv::Scheme>& scheme() const { return scheme_; }
  [[nodiscard]] const Ring& ring() const { return scheme_->ring(); }
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] std::size_t size() const { return names_.size(); }
  [[nodiscard]] std::size_t threshold() const { return threshold_; }
  [[nodiscard]] const KeyId& id() const { return id_; }
  // Throws std::invalid_argument for a stranger.
  [[nodiscard]] std::size_t number_of(const std::string& name) const;

  // The polynomial a of the public key. It is a hash of the group, so no party chooses it.
  [[nodiscard]] Polynomial common() const;
  // The holders of each piece that all of `members` hold, in ascending order.
  [[nodiscard]] std::vector<PartySet> pieces_of(PartySet members) const;
  [[nodiscard]] std::size_t holders() const { return size() - threshold_ + 1; }
  // sum += the uniform polynomial that a secret seed stands for, with no branch on it.
  void add_expansion(SecretPolynomial& sum, const Seed& seed) const;

 private:
  std::shared_ptr<const bgv::Scheme> scheme_;
  std::vector<std::string> names_;
  std::size_t threshold_;
  KeyId id_{};
};

// Throws CorruptDataError unless the parameters are BGV's.
std::shared_ptr<const bgv::Scheme> read_parameters(Reader& reader);

}  // namespace hecache::threshold
