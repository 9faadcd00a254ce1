#include "hecache/schemes/fahe/fahe.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

#include "hecache/base/errors.hpp"
#include "hecache/bigint/words.hpp"

namespace hecache::fahe {
namespace {

// The least (gamma - rho) / (eta - rho), which is the dimension that a lattice attack needs.
constexpr std::size_t kLeastDimension = 800;
// The default gamma, in units of the published one.
constexpr std::size_t kMargin = 3;
// The columns keep every slot below 2^61.
constexpr unsigned kSlotBits = 61;

void require_range(const char* name, unsigned value, unsigned least, unsigned most) {
  if (value < least || value > most) {
    throw std::invalid_argument(std::string(name) + " must be from " + std::to_string(least) +
                                " to " + std::to_string(most));
  }
}

// The upper limits keep a ciphertext under 1.4 MB, whatever a file asks for.
Parameters checked(const Parameters& given) {
  require_range("the variant of FAHE", given.variant, 1, 2);
  require_range("lambda_", given.lambda, 32, 512);
  if (given.lambda < 128 && !given.as_published) {
    throw std::invalid_argument(
        "lambda_ under 128 is for experiments only; raise it, or pass unsafe_as_published=True");
  }
  // A biased digit reaches 2^32, which FAHE1 has room for above the message and FAHE2 does not.
  require_range("message_bits", given.message_bits, given.variant == 1 ? 32 : 33, 128);
  require_range("alpha", given.alpha, 2, 64);
  return given;
}

std::size_t gamma_of(const Parameters& parameters, unsigned eta) {
  const unsigned rho = parameters.variant == 1 ? parameters.lambda : eta - parameters.alpha;
  const std::size_t gap = eta - rho;
  const double formula = std::ceil(static_cast<double>(rho * gap * gap) / std::log2(rho));
  const auto published = std::max(static_cast<std::size_t>(formula), rho + kLeastDimension * gap);
  return parameters.as_published ? published : kMargin * published;
}

bool read_flag(Reader& reader) {
  const auto flag = reader.get<std::uint8_t>();
  require_valid(flag <= 1, "a flag is neither 0 nor 1");
  return flag == 1;
}

}  // namespace

void Ciphertext::wipe() noexcept {
  number.wipe();
  memory::wipe(&message_shift, sizeof(message_shift));
}

void Ciphertext::forget() noexcept {
  memory::forget(number.data(), number.bytes());
  memory::wipe(&message_shift, sizeof(message_shift));
}

Scheme::Scheme(const Parameters& parameters)
    : parameters_(checked(parameters)),
      eta_(parameters.lambda + 2 * parameters.alpha + parameters.message_bits),
      gamma_(gamma_of(parameters, eta_)) {
  // m is at most twice the value's bound, and must stay below 2^sum_bits.
  limits_.value = std::exp2(std::min(sum_bits() - 1, kSlotBits)) / round_up(1);
  // Terms are whole, so the half admits none: it absorbs the rounding of their count.
  limits_.noise = std::exp2(parameters.alpha - 1) + 0.5;
}

std::size_t Scheme::width() const { return words::count_for(gamma_ + parameters_.alpha); }

unsigned Scheme::sum_bits() const {
  return parameters_.message_bits + (parameters_.variant == 1 ? parameters_.alpha - 1 : 0);
}

std::string Scheme::name() const {
  return "FAHE" + std::to_string(parameters_.variant) +
         (parameters_.as_published ? " as published" : "");
}

std::size_t Scheme::ciphertext_memory(std::size_t /*count*/) const {
  return sizeof(Ciphertext) + width() * sizeof(std::uint64_t);
}

Bounds Scheme::weigh(const hecache::Ciphertext& ciphertext, const Norms& norms) const {
  return {ciphertext.bounds.value * norms.l1, ciphertext.bounds.noise * norms.l1};
}

void Scheme::add_plain(hecache::Ciphertext& ciphertext, const Message& message) const {
  const auto values = std::get<std::span<const std::int64_t>>(message.values);
  Ciphertext& zero = cast(ciphertext);
  if (values.size() != 1) throw std::invalid_argument("a FAHE ciphertext holds one value");
  if (zero.message_shift == 0) {
    throw std::invalid_argument("FAHE adds a clear value only to a fresh zero");
  }
  const double bound = std::ceil(message.bound);
  if (bound > std::min(limits_.value, std::exp2(parameters_.message_bits - 1))) {
    throw CapacityError("the value does not fit this key's message_bits; use more of them");
  }
  const auto bias = static_cast<std::uint64_t>(bound);
  const std::uint64_t biased = static_cast<std::uint64_t>(values[0]) + bias;
  if (biased > 2 * bias) throw std::invalid_argument("the value is past its own bound");
  words::add_shifted(zero.number, biased, zero.message_shift);
  memory::wipe(&zero.message_shift, sizeof(zero.message_shift));
  zero.bias = bias;
  zero.bounds.value = bound;
}

bool Scheme::try_add(hecache::Ciphertext& sum, const hecache::Ciphertext& other) const {
  const Bounds bounds = sum.bounds + other.bounds;
  if (bounds.load(limits_) > 1 || cast(sum).negated != cast(other).negated) return false;
  words::add(cast(sum).number, cast(other).number);
  cast(sum).bias += cast(other).bias;
  sum.bounds = bounds;
  return true;
}

void Scheme::write(Writer& writer) const {
  writer.put<std::uint8_t>(static_cast<std::uint8_t>(parameters_.variant));
  writer.put<std::uint8_t>(parameters_.as_published ? 1 : 0);
  for (const unsigned bits : {parameters_.lambda, parameters_.message_bits, parameters_.alpha}) {
    writer.put<std::uint16_t>(static_cast<std::uint16_t>(bits));
  }
  writer.put<std::uint32_t>(static_cast<std::uint32_t>(gamma_));
}

std::shared_ptr<Scheme> Scheme::read(Reader& reader) {
  Parameters parameters{};
  parameters.variant = reader.get<std::uint8_t>();
  parameters.as_published = read_flag(reader);
  parameters.lambda = reader.get<std::uint16_t>();
  parameters.message_bits = reader.get<std::uint16_t>();
  parameters.alpha = reader.get<std::uint16_t>();
  auto scheme = std::make_shared<Scheme>(parameters);
  require_valid(reader.get<std::uint32_t>() == scheme->gamma(),
                "gamma does not follow from the other parameters");
  return scheme;
}

void Scheme::write_ciphertext(Writer& writer, const hecache::Ciphertext& ciphertext,
                              std::size_t /*count*/) const {
  const Ciphertext& own = cast(ciphertext);
  writer.put<std::uint8_t>(own.negated ? 1 : 0);
  writer.put<std::uint64_t>(own.bias);
  writer.bytes(std::as_bytes(own.number.span()));
}

std::unique_ptr<hecache::Ciphertext> Scheme::read_ciphertext(Reader& reader,
                                                             std::size_t /*count*/) const {
  const bool negated = read_flag(reader);
  const auto bias = reader.get<std::uint64_t>();
  require_valid(static_cast<double>(bias) <= limits_.value, "a bias is too large");
  const Bytes stored = reader.bytes(width() * sizeof(std::uint64_t));
  auto out = std::make_unique<Ciphertext>(width());
  std::memcpy(out->number.data(), stored.data(), stored.size());
  require_valid(words::fits(out->number, gamma_ + parameters_.alpha - 1),
                "a ciphertext is larger than any sum");
  out->negated = negated;
  out->bias = bias;
  return out;
}

}  // namespace hecache::fahe
