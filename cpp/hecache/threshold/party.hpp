// The two rounds that make a shared key (Mouchet and others, PETS 2021, with commitments).
//
// Each party draws an ordinary key pair over the group's common polynomial, and the shared key is
// their sum. It splits its own secret into a seed for each piece that it holds, and a public
// correction. Whoever lacks one of those seeds learns nothing from the correction.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "hecache/threshold/messages.hpp"
#include "hecache/threshold/share.hpp"

namespace hecache::threshold {

// One party during the ceremony. It serves one thread at a time. A call that throws changes
// nothing, and after `finish` every call throws std::invalid_argument.
class Party {
 public:
  Party(Group group, std::size_t party);
  static std::shared_ptr<Party> read(Reader& reader);
  void write(Writer& writer) const;

  [[nodiscard]] const Group& group() const { return group_; }
  [[nodiscard]] const std::string& name() const { return group_.names()[party_]; }

  // A commitment to this party's part of the public key, and a key for reading its seeds.
  [[nodiscard]] std::vector<std::byte> hello() const;
  // That part, and the seeds for each other party. It can be repeated only for the same hellos,
  // since whoever has seen the part could choose its own to cancel it.
  std::vector<std::byte> offer(std::span<const Bytes> hellos);
  std::shared_ptr<Share> finish(std::span<const Bytes> offers);

 private:
  // All that follows from the seed.
  struct Secrets {
    std::shared_ptr<rlwe::SecretKey> reading_key;
    SecretBuffer<Seed> seeds;
    Polynomial b;
    Polynomial correction;
  };

  void require_unfinished() const;
  [[nodiscard]] Secrets secrets() const;
  [[nodiscard]] std::vector<Received> from_everyone(wire::Kind kind,
                                                    std::span<const Bytes> messages) const;
  [[nodiscard]] Digest commitment(std::size_t party, const Polynomial& b,
                                  const Polynomial& correction) const;
  // Puts the seeds of one party's offer in their places among those of the share.
  void take_seeds(std::size_t sender, Reader& reader, const Secrets& own,
                  std::span<Seed> share) const;

  Group group_;
  std::size_t party_;
  SecretBuffer<Seed> seed_{1};  // empty once finished
  // Both are set by the first offer.
  std::vector<Digest> commitments_;
  Digest ceremony_{};
};

}  // namespace hecache::threshold
