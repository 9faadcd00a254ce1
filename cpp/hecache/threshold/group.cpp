#include "hecache/threshold/group.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <utility>

#include "hecache/schemes/bgv/flooding.hpp"
#include "hecache/schemes/rlwe/noise.hpp"
#include "hecache/threshold/messages.hpp"
#include "hecache/wire/registry.hpp"

namespace hecache::threshold {

Group::Group(std::shared_ptr<const bgv::Scheme> scheme, std::vector<std::string> names,
             std::size_t threshold)
    : scheme_(std::move(scheme)), names_(std::move(names)), threshold_(threshold) {
  if (size() < 2 || size() > rlwe::kMaxParties) {
    throw std::invalid_argument("a group has 2 to 10 parties, not " + std::to_string(size()));
  }
  if (!std::ranges::all_of(names_, is_name)) {
    throw std::invalid_argument("a party's name is printable text of 1 to 64 bytes");
  }
  std::ranges::sort(names_);
  if (const auto twice = std::ranges::adjacent_find(names_); twice != names_.end()) {
    throw std::invalid_argument(quote(*twice) + " is listed twice; give each party its own name");
  }
  if (threshold < 2 || threshold > size()) {
    throw std::invalid_argument("the threshold must be from 2 to the number of parties, " +
                                std::to_string(size()) + "; with 1, each would have the whole key");
  }
  const double total = rlwe::public_key_noise(ring().size(), size()) * static_cast<double>(size());
  const double flood = bgv::flooding_noise(bgv::flooding_bits(total, 1));
  if (total + flood * static_cast<double>(size()) > scheme_->limits().noise) {
    throw CapacityError(
        "these parameters have no room for flooding noise, so no sum could be opened safely; use "
        "he.BGV.roomy()");
  }
  const Digest digest = hash_of("hecache group 1", [&](Writer& writer) { write(writer); });
  std::copy_n(digest.begin(), id_.size(), id_.begin());
}

std::shared_ptr<const bgv::Scheme> read_parameters(Reader& reader) {
  return std::static_pointer_cast<const bgv::Scheme>(wire::read_scheme(SchemeTag::kBgv, reader));
}

Group Group::read(Reader& reader) {
  auto scheme = read_parameters(reader);
  std::vector<std::string> names = read_names(reader);
  const std::size_t threshold = reader.get<std::uint8_t>();
  require_valid(threshold >= 2 && threshold <= names.size(), "the threshold is out of range");
  return {std::move(scheme), std::move(names), threshold};
}

void Group::write(Writer& writer) const {
  scheme_->write(writer);
  write_names(writer, names_);
  writer.put<std::uint8_t>(static_cast<std::uint8_t>(threshold_));
}

std::size_t Group::number_of(const std::string& name) const {
  const auto found = std::ranges::find(names_, name);
  if (found == names_.end()) {
    throw std::invalid_argument(quote(name) + " is not in the group, whose parties are " +
                                quote(names_));
  }
  return static_cast<std::size_t>(found - names_.begin());
}

Polynomial Group::common() const {
  return ring().expand(hash_of("hecache common 1", [&](Writer& writer) { write(writer); }));
}

std::vector<PartySet> Group::pieces_of(PartySet members) const {
  std::vector<PartySet> pieces;
  for (PartySet set = 0; set >> size() == 0; ++set) {
    if (std::cmp_equal(std::popcount(set), holders()) && (set & members) == members) {
      pieces.push_back(set);
    }
  }
  return pieces;
}

// Ring::expand rejects words, which is a branch. Reducing 128 bits has a bias below 2^-68.
void Group::add_expansion(SecretPolynomial& sum, const Seed& seed) const {
  Generator generator(seed);
  SecretBuffer<Uint128> words(ring().size());
  for (std::size_t i = 0; i < ring().limbs(); ++i) {
    generator.fill(words.span());
    const Modulus q = ring().prime(i);
    const auto limb = sum.limb(i);
    for (std::size_t k = 0; k < limb.size(); ++k) limb[k] = q.add(limb[k], q.reduce(words[k]));
  }
}

}  // namespace hecache::threshold
