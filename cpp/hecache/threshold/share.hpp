#pragma once

#include <cstddef>
#include <memory>

#include "hecache/threshold/group.hpp"
#include "hecache/threshold/messages.hpp"

namespace hecache::threshold {

// One party's pieces of a shared key. Immutable.
//
// A piece is the sum of the expansions of a seed from each of its holders. All the pieces and the
// public `correction` add up to -s, transformed.
class Share {
 public:
  // `seeds` has, for each piece of this party, one from each holder.
  Share(Group group, std::size_t party, const Digest& ceremony, Polynomial b, Polynomial correction,
        SecretBuffer<Seed> seeds);
  static std::shared_ptr<Share> read(Reader& reader);
  void write(Writer& writer) const;

  [[nodiscard]] const Group& group() const { return group_; }
  [[nodiscard]] std::size_t party() const { return party_; }
  [[nodiscard]] const std::string& name() const { return group_.names()[party_]; }
  [[nodiscard]] const std::shared_ptr<const rlwe::PublicKey>& public_key() const { return public_; }

  // This party's term of -s, when the parties of `among` decrypt. A piece falls to the first of its
  // holders there. No factor depends on `among`, so parts for different sets add nothing up that
  // their answer does not.
  [[nodiscard]] SecretPolynomial term(PartySet among) const;

 private:
  Group group_;
  std::size_t party_;
  std::shared_ptr<const rlwe::PublicKey> public_;
  Polynomial correction_;
  SecretBuffer<Seed> seeds_;
};

}  // namespace hecache::threshold
