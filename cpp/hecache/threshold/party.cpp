#include "hecache/threshold/party.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>
#include <utility>

#include "hecache/kernels/kernels.hpp"
#include "hecache/wire/wrapped_secret.hpp"

namespace hecache::threshold {
namespace {

// Of the keys to which seeds are encrypted. They are those of he.BGV().
std::shared_ptr<const bgv::Scheme> reading_scheme() {
  constexpr std::array kBits{50U, 50U};
  return std::make_shared<bgv::Scheme>(Ring::with_bits(4096, kBits), std::uint64_t{1} << 62U);
}

// Hybrid encryption: a fresh secret is wrapped for the reader, and keys AES-256-GCM.
Cipher seed_cipher(Cipher::Mode mode, Bytes secret, const Digest& ceremony, std::size_t sender,
                   std::size_t reader) {
  const Digest info = hash_of("hecache seeds 1", [&](Writer& writer) {
    writer.put<std::uint8_t>(static_cast<std::uint8_t>(sender));
    writer.put<std::uint8_t>(static_cast<std::uint8_t>(reader));
  });
  const SecretBuffer<std::byte> key = derive_key(secret, ceremony, info);
  return {mode, key.span().first<32>()};
}

}  // namespace

Party::Party(Group group, std::size_t party) : group_(std::move(group)), party_(party) {
  Generator().fill(seed_.span());
}

std::shared_ptr<Party> Party::read(Reader& reader) {
  Group group = Group::read(reader);
  const std::size_t number = reader.get<std::uint8_t>();
  require_valid(number < group.size(), "a ceremony's state belongs to no party");
  auto party = std::make_shared<Party>(std::move(group), number);
  std::ranges::copy(reader.bytes(sizeof(Seed)), party->seed_[0].begin());
  if (reader.remaining() != 0) {
    party->ceremony_ = reader.get<Digest>();
    party->commitments_.resize(party->group_.size());
    for (Digest& each : party->commitments_) each = reader.get<Digest>();
  }
  return party;
}

void Party::write(Writer& writer) const {
  require_unfinished();
  group_.write(writer);
  writer.put<std::uint8_t>(static_cast<std::uint8_t>(party_));
  writer.bytes(seed_[0]);
  if (commitments_.empty()) return;
  writer.put<Digest>(ceremony_);
  for (const Digest& each : commitments_) writer.put<Digest>(each);
}

void Party::require_unfinished() const {
  if (seed_.empty()) {
    throw std::invalid_argument(quote(name()) +
                                " has finished this ceremony; use its share, or join a new one");
  }
}

Party::Secrets Party::secrets() const {
  require_unfinished();
  const Ring& ring = group_.ring();
  Generator generator(seed_[0]);
  const auto own = rlwe::SecretKey::generate(group_.scheme(), generator, group_.common());
  Seed public_seed{};
  generator.fill_bytes(public_seed);
  const auto reading = reading_scheme();
  Secrets out{rlwe::SecretKey::generate(reading, generator, reading->ring().expand(public_seed)),
              SecretBuffer<Seed>(group_.pieces_of(1U << party_).size()),
              dynamic_cast<const rlwe::PublicKey&>(*own->public_key()).b(),
              Polynomial(ring.limbs(), ring.size())};
  generator.fill(out.seeds.span());

  SecretPolynomial sum(ring.limbs(), ring.size());
  sum.set_zero();
  for (const Seed& seed : out.seeds) group_.add_expansion(sum, seed);
  for (std::size_t i = 0; i < ring.limbs(); ++i) {
    kernels::subtract(out.correction.limb(i), own->negated().limb(i), sum.limb(i), ring.prime(i));
  }
  return out;
}

Digest Party::commitment(std::size_t party, const Polynomial& b,
                         const Polynomial& correction) const {
  return hash_of("hecache commitment 1", [&](Writer& writer) {
    writer.put<KeyId>(group_.id());
    writer.put<std::uint8_t>(static_cast<std::uint8_t>(party));
    group_.ring().write_polynomial(writer, b, b.width());
    group_.ring().write_polynomial(writer, correction, correction.width());
  });
}

std::vector<Received> Party::from_everyone(wire::Kind kind, std::span<const Bytes> messages) const {
  const std::vector<Received> received = receive(kind, messages);
  for (const Received& each : received) {
    if (each.id != group_.id()) {
      throw WrongKeyError(each.title() +
                          " is for another group; all must give the same parties, threshold and "
                          "parameters");
    }
  }
  return one_from_each(kind, received, group_.names());
}

std::vector<std::byte> Party::hello() const {
  const Secrets own = secrets();
  const Digest promise = commitment(party_, own.b, own.correction);
  return write_message(wire::Kind::kHello, group_.id(), name(), [&](Writer& writer) {
    writer.put<Digest>(promise);
    own.reading_key->public_key()->write(writer);
  });
}

std::vector<std::byte> Party::offer(std::span<const Bytes> hellos) {
  const Secrets own = secrets();
  const std::vector<Received> received = from_everyone(wire::Kind::kHello, hellos);
  std::vector<Digest> commitments;
  std::vector<std::shared_ptr<rlwe::PublicKey>> keys;
  for (const Received& each : received) {
    each.read([&](Reader& reader) {
      commitments.push_back(reader.get<Digest>());
      keys.push_back(rlwe::PublicKey::read(reading_scheme(), reader));
    });
  }
  if (commitments[party_] != commitment(party_, own.b, own.correction) ||
      keys[party_]->context().key_id != own.reading_key->context().key_id) {
    throw WrongKeyError(received[party_].title() +
                        " is from another ceremony; pass the one that this party made");
  }
  const Digest ceremony = hash_of("hecache ceremony 1", [&](Writer& writer) {
    for (const Received& each : received) writer.bytes(each.fields);
  });
  if (!commitments_.empty() && ceremony != ceremony_) {
    const auto changed = std::ranges::mismatch(commitments, commitments_).in1 - commitments.begin();
    const auto number = static_cast<std::size_t>(changed);
    throw WrongKeyError((number < received.size() ? received[number].title() : "a hello") +
                        " has changed since this party made its offer; pass the same hellos, or "
                        "have every party join anew");
  }

  const std::vector<PartySet> pieces = group_.pieces_of(1U << party_);
  std::vector<std::vector<std::byte>> letters;
  for (std::size_t reader = 0; group_.holders() > 1 && reader < group_.size(); ++reader) {
    if (reader == party_) continue;
    SecretBuffer<std::byte> secret(wire::kWrappedBytes);
    Generator().fill(secret.span());
    letters.push_back(wire::wrap_secret(*keys[reader], secret.span()));
    auto text = to_bytes<SecretBuffer<std::byte>>([&](Writer& writer) {
      for (std::size_t k = 0; k < pieces.size(); ++k) {
        if (has(pieces[k], reader)) writer.bytes(own.seeds[k]);
      }
    });
    Cipher cipher = seed_cipher(Cipher::Mode::kGcmEncrypt, secret, ceremony, party_, reader);
    cipher.apply(text, text);
    letters.push_back(to_bytes([&, tag = cipher.tag()](Writer& writer) {
      writer.bytes(text);
      writer.put<Cipher::Tag>(tag);
    }));
  }
  auto message = write_message(wire::Kind::kOffer, group_.id(), name(), [&](Writer& writer) {
    writer.put<Digest>(ceremony);
    group_.ring().write_polynomial(writer, own.b, own.b.width());
    group_.ring().write_polynomial(writer, own.correction, own.correction.width());
    for (const auto& field : letters) {
      writer.put<std::uint32_t>(static_cast<std::uint32_t>(field.size()));
      writer.bytes(field);
    }
  });
  commitments_ = std::move(commitments);
  ceremony_ = ceremony;
  return message;
}

void Party::take_seeds(std::size_t sender, Reader& reader, const Secrets& own,
                       std::span<Seed> share) const {
  SecretBuffer<Seed> seeds = own.seeds;
  for (std::size_t to = 0; group_.holders() > 1 && to < group_.size(); ++to) {
    if (to == sender) continue;
    const Bytes wrapped = reader.bytes(reader.get<std::uint32_t>());
    Reader sealed(reader.bytes(reader.get<std::uint32_t>()));
    if (to != party_) continue;
    seeds = SecretBuffer<Seed>(group_.pieces_of(1U << sender | 1U << party_).size());
    const Bytes text = sealed.bytes(seeds.bytes());
    const auto tag = sealed.get<Cipher::Tag>();
    sealed.finish();
    // A secret that does not unwrap fails as a wrong one does, at the tag.
    const auto secret = wire::unwrap_secret(*own.reading_key, wrapped);
    const Bytes keying = secret ? secret->span() : Bytes(seed_[0]);
    Cipher cipher = seed_cipher(Cipher::Mode::kGcmDecrypt, keying, ceremony_, sender, party_);
    cipher.apply(text, std::as_writable_bytes(seeds.span()));
    require_valid(cipher.verify(tag), "its private part was altered");
  }
  const Seed* next = seeds.begin();
  for (const PartySet holders : group_.pieces_of(1U << party_)) {
    const auto place = static_cast<std::size_t>(std::popcount(holders & ((1U << sender) - 1)));
    if (has(holders, sender)) share[place] = *next++;
    share = share.subspan(group_.holders());
  }
}

std::shared_ptr<Share> Party::finish(std::span<const Bytes> offers) {
  const Secrets own = secrets();
  if (commitments_.empty()) {
    throw std::invalid_argument(quote(name()) +
                                " has made no offer; make it from the hellos first");
  }
  const Ring& ring = group_.ring();
  const std::vector<Received> received = from_everyone(wire::Kind::kOffer, offers);
  Polynomial b = ring.zero(ring.size());
  Polynomial correction = ring.zero(ring.size());
  SecretBuffer<Seed> seeds(own.seeds.size() * group_.holders());
  for (std::size_t sender = 0; sender < received.size(); ++sender) {
    received[sender].read([&](Reader& reader) {
      if (reader.get<Digest>() != ceremony_) {
        throw WrongKeyError(received[sender].title() +
                            " answers other hellos, so it is from another ceremony; all must use "
                            "the same hellos");
      }
      const Polynomial own_b = ring.read_polynomial(reader, ring.size());
      const Polynomial own_correction = ring.read_polynomial(reader, ring.size());
      require_valid(commitment(sender, own_b, own_correction) == commitments_[sender],
                    "it is not what its hello promised");
      ring.add(b, own_b);
      ring.add(correction, own_correction);
      take_seeds(sender, reader, own, seeds);
    });
  }
  auto share = std::make_shared<Share>(group_, party_, ceremony_, std::move(b),
                                       std::move(correction), std::move(seeds));
  seed_ = {};
  return share;
}

}  // namespace hecache::threshold
