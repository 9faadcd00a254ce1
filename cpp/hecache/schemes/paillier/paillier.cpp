#include "hecache/schemes/paillier/paillier.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "hecache/base/buffer.hpp"
#include "hecache/schemes/keys.hpp"

namespace hecache::paillier {
namespace {

Integer pack(std::span<const std::int64_t> values) {
  SecretBuffer<std::uint64_t> words(values.size());
  Int128 carry = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    carry += values[i];
    words[i] = static_cast<std::uint64_t>(carry);
    carry >>= kSlotBits;
  }
  return Integer::from_bytes(std::as_bytes(words.span())) +
         (Integer(static_cast<std::int64_t>(carry)) << kSlotBits * values.size());
}

// Returns false if the plaintext does not end with the slots.
bool unpack(const Integer& plaintext, std::span<std::int64_t> slots) {
  const Integer words = plaintext.low_bits(kSlotBits * slots.size());
  Int128 carry = 0;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    carry += words.word(i);
    slots[i] = static_cast<std::int64_t>(carry);
    carry = (carry - slots[i]) >> kSlotBits;
  }
  return plaintext >> kSlotBits * slots.size() == static_cast<std::int64_t>(-carry);
}

// A bare value is its own first slot, and also the total of its slots.
bool can_read_as(const Ciphertext& ciphertext, Selector selector) {
  return ciphertext.selector == selector ||
         (ciphertext.is_bare() && (selector == 0 || selector == kTotal));
}

}  // namespace

// n^s is at least 2^(s (bits - 1)), and k slots span less than 2^(64 k - 1), signs included.
std::size_t Scheme::slots() const {
  return (system_->s() * (system_->n().bits() - 1) + 1) / kSlotBits;
}

std::size_t Scheme::ciphertext_memory(std::size_t /*count*/) const {
  return sizeof(Ciphertext) + ciphertext_bytes();
}

// There is no noise, so any positive limit on it will do.
Bounds Scheme::limits() const { return {0x1p61 / round_up(1), 1}; }

Bounds Scheme::weigh(const hecache::Ciphertext& ciphertext, const Norms& norms) const {
  return {ciphertext.bounds.value * norms.l1};
}

void Scheme::require_room(double bound) const {
  if (!(bound >= 0 && bound <= limits().value)) {
    throw CapacityError("a Paillier slot holds magnitudes below 2^61; use a smaller bound");
  }
}

void Scheme::add_plain(hecache::Ciphertext& ciphertext, const Message& message) const {
  Ciphertext& own = cast(ciphertext);
  const auto values = std::get<std::span<const std::int64_t>>(message.values);
  if (values.size() > (own.selector == kEverySlot ? slots() : 1)) {
    throw std::invalid_argument("the message has too many values");
  }
  const double before = own.bounds.value;
  const double bound = before == 0 ? message.bound : round_up(before + message.bound);
  require_room(bound);
  const std::size_t first = own.selector < kTotal ? own.selector : 0;
  own.residue = system_->add_plain(own.residue, pack(values) << kSlotBits * first);
  own.count = std::max(own.count, values.size());
  own.bounds.value = bound;
}

bool Scheme::try_add(hecache::Ciphertext& sum, const hecache::Ciphertext& other) const {
  Ciphertext& a = cast(sum);
  const Ciphertext& b = cast(other);
  const Bounds bounds = a.bounds + b.bounds;
  const Selector selector = std::min(a.selector, b.selector);
  if (bounds.load(limits()) > 1 || !can_read_as(a, selector) || !can_read_as(b, selector)) {
    return false;
  }
  a.residue = system_->multiply(a.residue, b.residue);
  a.selector = selector;
  a.count = std::max(a.count, b.count);
  a.bounds = bounds;
  return true;
}

std::unique_ptr<hecache::Ciphertext> Scheme::copy(const hecache::Ciphertext& ciphertext) const {
  return std::make_unique<Ciphertext>(cast(ciphertext));
}

void Scheme::multiply(hecache::Ciphertext& ciphertext, std::int64_t factor) const {
  Ciphertext& own = cast(ciphertext);
  const Bounds bounds = product_bounds(own.bounds, factor);
  own.residue = system_->power(own.residue, factor);
  own.bounds = bounds;
}

void Scheme::decode(const Ciphertext& ciphertext, const Integer& plaintext,
                    std::span<std::int64_t> out) const {
  if (out.size() > ciphertext.count) throw std::invalid_argument("there are not that many slots");
  const Selector selector = ciphertext.selector;
  const auto bound = static_cast<std::int64_t>(ciphertext.bounds.value);
  const auto fits = [&](Int128 value) { return -bound <= value && value <= bound; };
  SecretBuffer<std::int64_t> all(selector == kEverySlot ? ciphertext.count : slots());
  if (!unpack(plaintext, all) || !std::ranges::all_of(all, fits)) throw_out_of_bounds();
  if (selector == kTotal) {
    const Int128 total = std::accumulate(all.begin(), all.end(), Int128{0});
    if (!fits(total)) throw_out_of_bounds();
    std::ranges::fill(out, static_cast<std::int64_t>(total));
  } else {
    std::copy_n(all.begin() + (selector == kEverySlot ? 0 : selector), out.size(), out.begin());
  }
}

void Scheme::write(Writer& writer) const {
  writer.put<std::uint16_t>(static_cast<std::uint16_t>(system_->n().bits()));
  writer.put<std::uint8_t>(static_cast<std::uint8_t>(system_->s()));
  system_->n().write(writer, modulus_bytes());
}

std::shared_ptr<Scheme> Scheme::read(Reader& reader) {
  const std::size_t bits = reader.get<std::uint16_t>();
  const unsigned s = reader.get<std::uint8_t>();
  check_size(bits, s);
  Integer n = Integer::from_bytes(reader.bytes((bits + 7) / 8));
  require_valid(n.bits() == bits, "a Paillier modulus is not of its stated length");
  return std::make_shared<Scheme>(std::make_shared<const Cryptosystem>(std::move(n), s));
}

void Scheme::write_ciphertext(Writer& writer, const hecache::Ciphertext& ciphertext,
                              std::size_t /*count*/) const {
  writer.put<Selector>(cast(ciphertext).selector);
  cast(ciphertext).residue.write(writer, ciphertext_bytes());
}

// A factor in common with n is costly to look for, and decryption finds it anyway.
std::unique_ptr<hecache::Ciphertext> Scheme::read_ciphertext(Reader& reader,
                                                             std::size_t count) const {
  const auto selector = reader.get<Selector>();
  require_valid(
      selector == kEverySlot || (count == 1 && (selector == kTotal || selector < slots())),
      "a Paillier ciphertext selects an impossible slot");
  auto out = std::make_unique<Ciphertext>(Integer::from_bytes(reader.bytes(ciphertext_bytes())));
  require_valid(out->residue.sign() > 0 && out->residue < system_->ciphertext_modulus(),
                "a Paillier ciphertext is out of range");
  out->selector = selector;
  out->count = count;
  return out;
}

}  // namespace hecache::paillier
