#include "hecache/threshold/opening.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "hecache/kernels/kernels.hpp"
#include "hecache/schemes/bgv/flooding.hpp"
#include "hecache/schemes/rlwe/noise.hpp"
#include "hecache/threshold/answer.hpp"

namespace hecache::threshold {
namespace {

// The numbers of an opened answer, in the place of a key, so that ordinary decryption finishes it.
class Opened final : public SecretKey {
 public:
  using Numbers = std::unordered_map<const Ciphertext*, std::vector<std::int64_t>>;

  Opened(Context context, std::vector<Store> stores, Numbers numbers)
      : context_(std::move(context)), stores_(std::move(stores)), numbers_(std::move(numbers)) {}

  [[nodiscard]] const Context& context() const override { return context_; }
  void decrypt(const Ciphertext& ciphertext, Plaintext out) const override {
    const auto found = numbers_.find(&ciphertext);
    const auto values = std::get<std::span<std::int64_t>>(out);
    if (found == numbers_.end() || values.size() > found->second.size()) refuse();
    std::copy_n(found->second.begin(), values.size(), values.begin());
  }
  [[nodiscard]] std::shared_ptr<const Key> public_key() const override { refuse(); }
  [[nodiscard]] FreshZero encrypt_zero() const override { refuse(); }
  void write(Writer& /*writer*/) const override { refuse(); }

 private:
  [[noreturn]] static void refuse() {
    throw WrongKeyError("decryption parts open only their own answer; ask the parties for others");
  }

  Context context_;
  std::vector<Store> stores_;  // so that no other ciphertext takes one of their addresses
  Numbers numbers_;
};

struct DecryptionPart {
  Context context;
  Digest answer{};
  std::vector<std::string> among;
  unsigned bits = 0;
  Polynomial values;
};

DecryptionPart read_part(const Received& message) {
  DecryptionPart part;
  message.read([&](Reader& reader) {
    const auto scheme = read_parameters(reader);
    part.context = {scheme, message.id};
    part.answer = reader.get<Digest>();
    part.among = read_names(reader);
    part.bits = reader.get<std::uint16_t>();
    require_valid(bgv::flooding_noise(part.bits) * static_cast<double>(part.among.size()) <=
                      scheme->limits().noise,
                  "its noise has no room");
    if (const std::size_t count = reader.get<std::uint32_t>(); count != 0) {
      part.values = scheme->ring().read_polynomial(reader, count);
    }
  });
  return part;
}

// Parts that do not fit together leave a uniform phase, which decrypts to some value all the same.
bool is_within(const bgv::Scheme& scheme, SecretPolynomial phase, double noise) {
  const Ring& ring = scheme.ring();
  const double largest =
      round_up(static_cast<double>(scheme.plaintext_modulus()) * (noise * rlwe::kTailFactor + 1));
  const SecretBuffer<std::int64_t> digits = ring.mixed_radix(phase);
  for (std::size_t k = 0; k < phase.width(); ++k) {
    double value = 0;
    for (std::size_t i = ring.limbs(); i-- > 0;) {
      value = value * static_cast<double>(ring.primes()[i]) +
              static_cast<double>(digits[i * phase.width() + k]);
    }
    if (std::abs(value) > largest) return false;
  }
  return true;
}

Opened::Numbers numbers_of(const bgv::Scheme& scheme, const Answer& answer,
                           SecretPolynomial& phase) {
  Buffer<std::int64_t> values(answer.size());
  rlwe::Ciphertext unbounded;
  unbounded.bounds = scheme.limits();
  if (!values.empty()) scheme.decode(unbounded, phase, values.span());
  Opened::Numbers numbers;
  for (const auto& [ciphertext, places] : answer.entries()) {
    std::vector<std::int64_t>& own = numbers[ciphertext];
    own.reserve(places.size());
    for (const std::uint32_t place : places) {
      own.push_back(place == Answer::kNone ? 0 : values[place]);
      if (std::abs(own.back()) > static_cast<std::int64_t>(ciphertext->bounds.value)) {
        throw_out_of_bounds();
      }
    }
  }
  return numbers;
}

PartySet set_of(const Share& share, std::span<const std::string> among) {
  const Group& group = share.group();
  PartySet set = 0;
  for (const std::string& name : among) {
    const std::size_t party = group.number_of(name);
    if (has(set, party)) {
      throw std::invalid_argument(quote(name) + " is listed twice; list each party once");
    }
    set |= 1U << party;
  }
  if (!has(set, share.party())) {
    throw std::invalid_argument(quote(share.name()) +
                                " is not among the parties that decrypt; add it, or use the share "
                                "of one that is");
  }
  if (among.size() < group.threshold()) {
    throw std::invalid_argument("it takes " + std::to_string(group.threshold()) +
                                " parties to decrypt, not just " + quote(among) + "; list more");
  }
  return set;
}

}  // namespace

std::vector<std::byte> decrypt_part(const Share& share, std::span<const Store> stores, Bytes layout,
                                    std::span<const std::string> among, Job& job) {
  const PartySet set = set_of(share, among);
  const bgv::Scheme& scheme = *share.group().scheme();
  const Ring& ring = scheme.ring();
  const Context& context = share.public_key()->context();
  const Answer answer(context, stores);

  const double noise =
      std::max(answer.noise(), rlwe::public_key_noise(ring.size(), share.group().size()));
  const unsigned bits = bgv::flooding_bits(noise, answer.size());
  const double total = noise + bgv::flooding_noise(bits) * static_cast<double>(among.size());
  if (const double load = round_up(total) / scheme.limits().noise; load > 1) {
    throw CapacityError("the answer has no room for the flooding noise that protects the shares, " +
                        std::string("which needs ") + std::to_string(std::ilogb(load) + 1) +
                        " more bits; open fewer values, use smaller multipliers, or make the key "
                        "with he.BGV.roomy()");
  }

  const SecretPolynomial products = answer.products(share.term(set), job);
  Polynomial values(ring.limbs(), answer.size());
  if (!values.empty()) {
    Generator generator;
    const SecretPolynomial flood =
        bgv::sample_flooding(generator, ring, answer.size(), bits, scheme.plaintext_modulus());
    for (std::size_t i = 0; i < ring.limbs(); ++i) {
      kernels::add(values.limb(i), products.limb(i), flood.limb(i), ring.prime(i));
    }
  }

  std::vector<std::string> names(among.begin(), among.end());
  std::ranges::sort(names);
  const Digest digest = answer.digest(layout);
  return write_message(wire::Kind::kPart, context.key_id, share.name(), [&](Writer& writer) {
    scheme.write(writer);
    writer.put<Digest>(digest);
    write_names(writer, names);
    writer.put<std::uint16_t>(static_cast<std::uint16_t>(bits));
    writer.put<std::uint32_t>(static_cast<std::uint32_t>(answer.size()));
    ring.write_polynomial(writer, values, answer.size());
  });
}

std::shared_ptr<SecretKey> combine(std::vector<Store> stores, Bytes layout,
                                   std::span<const Bytes> parts) {
  const std::vector<Received> received = receive(wire::Kind::kPart, parts);
  if (received.empty()) {
    throw std::invalid_argument("there is no part; pass one from each party that decrypts");
  }
  const KeyId id = stores.empty() ? received.front().id : stores.front().context().key_id;
  for (const Received& each : received) {
    if (each.id != id) {
      throw WrongKeyError(each.title() + " is for key " + to_hex(each.id).substr(0, 8) + ", not " +
                          to_hex(id).substr(0, 8) + "; ask for one from the answer's key");
    }
  }
  DecryptionPart part = read_part(received.front());
  const Context context = part.context;
  const std::vector<std::string> among = part.among;
  const auto& scheme = dynamic_cast<const bgv::Scheme&>(*context.scheme);
  const Answer answer(context, stores);
  const Digest digest = answer.digest(layout);

  SecretPolynomial phase(scheme.ring().limbs(), answer.size());
  for (std::size_t i = 0; i < phase.limbs(); ++i) {
    std::ranges::copy(answer.bodies().limb(i), phase.limb(i).begin());
  }
  double noise = answer.noise();
  for (const Received& each : received) {
    if (&each != received.data()) part = read_part(each);
    context.require_same(part.context);
    if (part.answer != digest || part.values.width() != answer.size()) {
      throw std::invalid_argument(each.title() +
                                  " is for another answer; ask for a part of this very one");
    }
    if (part.among != among) {
      throw std::invalid_argument(each.title() + " is for a decryption by " + quote(part.among) +
                                  ", and " + received.front().title() + " for one by " +
                                  quote(among) + "; all must list the same parties");
    }
    noise = round_up(noise + bgv::flooding_noise(part.bits));
    for (std::size_t i = 0; i < phase.limbs(); ++i) {
      kernels::subtract(phase.limb(i), phase.limb(i), part.values.limb(i), scheme.ring().prime(i));
    }
  }
  one_from_each(wire::Kind::kPart, received, among);
  if (noise > scheme.limits().noise || !is_within(scheme, phase, noise)) {
    throw CorruptDataError("the parts of " + quote(among) +
                           " do not open the answer, so a part, a share or the answer was "
                           "altered; ask for new parts, or ask other parties");
  }
  Opened::Numbers numbers = numbers_of(scheme, answer, phase);
  return std::make_shared<Opened>(context, std::move(stores), std::move(numbers));
}

}  // namespace hecache::threshold
