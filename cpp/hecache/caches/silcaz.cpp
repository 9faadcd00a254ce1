#include "hecache/caches/silcaz.hpp"

#include <cmath>
#include <string>

namespace hecache {
namespace {

// The residue as an integer of magnitude below t / 2, without a branch.
std::int64_t centred(std::uint64_t residue, const Modulus& t) {
  return static_cast<std::int64_t>(residue - (t.value() & sign_mask(t.value() / 2 - residue)));
}

}  // namespace

Modulus SilcaZ::prime_of(const Key& key) {
  const std::uint64_t t = ability<ModularValues>(key).plaintext_modulus();
  if (t % 2 == 0 || !Modulus(t).is_prime()) {
    throw std::invalid_argument("SilcaZ runs on BGV with a prime plaintext modulus, not " +
                                std::to_string(t) +
                                "; make a key with the cache's .scheme().keygen()");
  }
  return Modulus(t);
}

std::size_t SilcaZ::buffer_count(const Key& key) { return prime_of(key).bits() - 1; }

SilcaZ::Values SilcaZ::draw_values(const Key& key) {
  const Modulus t = prime_of(key);
  Values values{.each = {}, .bound = key.context().scheme->limits().value};
  // Past 2^53 a scheme's limit is rounded down from t / 2, and m - r must keep within it too. That
  // leaves out less than one r in 2^19.
  const double largest = values.bound - (t.bits() > 53 ? 2 * kLargestValue : 0);
  while (values.each.size() < t.bits() - 1) {
    const std::int64_t r = centred(2 + draw_below(t.value() - 2), t);
    if (std::abs(static_cast<double>(r)) <= largest) values.each.push_back(r);
  }
  return values;
}

SilcaZ::SilcaZ(const std::shared_ptr<const Key>& key, const Settings& settings)
    : MaskCache(key, settings, draw_values(*key)), t_(prime_of(*key)) {
  for (const std::int64_t r : values()) inverses_.push_back(t_.inverse(t_.lift(r)));
  // What wraps around t joins the noise: at most 1 in a sum, and |k| / 2 in a product with k. The
  // second 1 is for a scheme whose encoding of the addend carries too.
  const double noise = make(0)->bounds.noise + 2;
  noise_ = round_up(as_published() ? noise * static_cast<double>(t_.value()) / 2 : noise);
  require_room({.value = largest_value(*key), .noise = noise_});
}

std::unique_ptr<Ciphertext> SilcaZ::encrypt(const Message& message) const {
  if (!is_integer(message)) throw std::invalid_argument("SilcaZ encrypts only integers");
  const std::uint64_t m = t_.lift(static_cast<std::int64_t>(only_value(message)));
  const std::size_t buffer = draw_below(values().size());
  Mask mask = take(buffer);
  // The scheme refuses to wrap around t, which is the point here, so the bounds are set by hand.
  mask->bounds.value = 0;
  if (as_published()) {
    multiply(*mask, centred(t_.multiply(m, inverses_[buffer]), t_));
  } else {
    const std::int64_t rest = centred(t_.subtract(m, t_.lift(values()[buffer])), t_);
    add_plain(*mask, message_of(rest, scheme().limits().value));
  }
  mask->bounds = {.value = message.bound, .noise = noise_};
  return std::move(mask).release();
}

}  // namespace hecache
