#include "hecache/threshold/share.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace hecache::threshold {

Share::Share(Group group, std::size_t party, const Digest& ceremony, Polynomial b,
             Polynomial correction, SecretBuffer<Seed> seeds)
    : group_(std::move(group)),
      party_(party),
      public_(std::make_shared<rlwe::PublicKey>(
          group_.scheme(), std::move(b), group_.common(),
          rlwe::Sharing{static_cast<std::uint8_t>(group_.size()), ceremony})),
      correction_(std::move(correction)),
      seeds_(std::move(seeds)) {}

std::shared_ptr<Share> Share::read(Reader& reader) {
  Group group = Group::read(reader);
  const std::size_t party = reader.get<std::uint8_t>();
  require_valid(party < group.size(), "a share belongs to no party");
  const auto ceremony = reader.get<Digest>();
  const Ring& ring = group.ring();
  Polynomial b = ring.read_polynomial(reader, ring.size());
  Polynomial correction = ring.read_polynomial(reader, ring.size());
  SecretBuffer<Seed> seeds(group.pieces_of(1U << party).size() * group.holders());
  std::ranges::copy(reader.bytes(seeds.bytes()), std::as_writable_bytes(seeds.span()).begin());
  return std::make_shared<Share>(std::move(group), party, ceremony, std::move(b),
                                 std::move(correction), std::move(seeds));
}

void Share::write(Writer& writer) const {
  const Ring& ring = group_.ring();
  group_.write(writer);
  writer.put<std::uint8_t>(static_cast<std::uint8_t>(party_));
  writer.put<Digest>(public_->sharing().ceremony);
  ring.write_polynomial(writer, public_->b(), ring.size());
  ring.write_polynomial(writer, correction_, ring.size());
  writer.bytes(std::as_bytes(seeds_.span()));
}

SecretPolynomial Share::term(PartySet among) const {
  const Ring& ring = group_.ring();
  const auto is_first = [&](PartySet set) { return std::cmp_equal(std::countr_zero(set), party_); };
  SecretPolynomial sum(ring.limbs(), ring.size());
  sum.set_zero();
  if (is_first(among)) {
    for (std::size_t i = 0; i < ring.limbs(); ++i) {
      std::ranges::copy(correction_.limb(i), sum.limb(i).begin());
    }
  }
  std::span<const Seed> seeds = seeds_.span();
  for (const PartySet holders : group_.pieces_of(1U << party_)) {
    if (is_first(holders & among)) {
      for (const Seed& seed : seeds.first(group_.holders())) group_.add_expansion(sum, seed);
    }
    seeds = seeds.subspan(group_.holders());
  }
  return sum;
}

}  // namespace hecache::threshold
