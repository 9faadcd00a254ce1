#include "hecache/schemes/openfhe/scheme.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "hecache/base/cipher.hpp"
#include "hecache/random/samplers.hpp"
#include "hecache/schemes/rlwe/noise.hpp"

namespace hecache::openfhe {
namespace {

constexpr std::size_t kLongestTag = 256;

// Stored with a ciphertext.
enum class Origin : std::uint8_t { kFresh = 0, kForeign = 1, kLowered = 2 };

// By the 2018 Homomorphic Encryption Standard, for a ternary secret, as in OpenFHE.
void require_secure(const Parameters& parameters) {
  constexpr std::array kBits = {27, 54, 109, 218, 438, 881};
  const int limit =
      kBits.at(static_cast<std::size_t>(std::countr_zero(parameters.ring_size / Ring::kMinSize)));
  double bits = 0;
  for (const auto* primes : {&parameters.primes, &parameters.extra_primes}) {
    for (const std::uint64_t prime : *primes) bits += std::log2(static_cast<double>(prime));
  }
  if (bits > limit) {
    throw std::invalid_argument(
        "a modulus of " + std::to_string(std::lround(std::ceil(bits))) +
        " bits is below 128-bit security at ring dimension " +
        std::to_string(parameters.ring_size) + ", where the limit is " + std::to_string(limit) +
        "; make the context with the SecurityLevel HEStd_128_classic or higher");
  }
}

void check_settings(const Parameters& parameters) {
  const std::size_t size = parameters.ring_size;
  require_supported(std::has_single_bit(size) && size >= Ring::kMinSize && size <= Ring::kMaxSize,
                    "the ring dimension " + std::to_string(size),
                    "choose a depth and moduli that need a RingDim from 1024 to 32768");
  require_supported(parameters.scaling <= Scaling::kFlexibleAutoExt, "this ScalingTechnique",
                    "use FLEXIBLEAUTOEXT, FLEXIBLEAUTO, FIXEDAUTO or FIXEDMANUAL");
  require_supported(parameters.secret_distribution == SecretDistribution::kUniformTernary,
                    "this SecretKeyDist", "use UNIFORM_TERNARY");
  // OpenFHE keeps it as a float.
  require_supported(std::abs(parameters.standard_deviation - kGaussianDeviation) < 1e-6,
                    "the StandardDeviation " + std::to_string(parameters.standard_deviation),
                    "leave it at 3.19");
  const std::uint64_t usual = parameters.kind == Kind::kBgv ? parameters.plaintext_modulus : 1;
  require_supported(parameters.noise_scale == usual,
                    "the noise scale " + std::to_string(parameters.noise_scale),
                    "make the context with GenCryptoContext");
  require_supported(!parameters.key_tag.empty(), "a key with an empty key tag",
                    "use a key as KeyGen made it");
  require_valid(parameters.scaling != Scaling::kFlexibleAutoExt || parameters.primes.size() > 1,
                "FLEXIBLEAUTOEXT lacks its extra prime");
  require_secure(parameters);
}

std::vector<std::uint64_t> roots_of(const Ring& ring) {
  std::vector<std::uint64_t> roots(ring.limbs());
  for (std::size_t i = 0; i < roots.size(); ++i) roots[i] = ring.tables(i).root();
  return roots;
}

void write_sized(Writer& writer, Bytes bytes) {
  writer.put<std::uint64_t>(bytes.size());
  writer.bytes(bytes);
}

Bytes read_sized(Reader& reader) { return reader.bytes(reader.get<std::uint64_t>()); }

// All but the elements.
void copy_form(CiphertextData& out, const CiphertextData& form) {
  out.level = form.level;
  out.noise_scale_degree = form.noise_scale_degree;
  out.scaling_factor = form.scaling_factor;
  out.scaling_factor_int = form.scaling_factor_int;
  out.slots = form.slots;
}

[[noreturn]] void throw_no_sums() {
  throw Error(
      "values under a key from OpenFHE are summed in OpenFHE: pass he.openfhe.to_ciphertexts(...) "
      "to its EvalSum, or encrypt them under he.keygen() to sum them here");
}

}  // namespace

void require_supported(bool condition, const std::string& setting, const std::string& remedy) {
  if (!condition) throw std::invalid_argument(setting + " is not supported; " + remedy);
}

void Encoded::lift(kernels::Residues out, const Modulus& q) const {
  if (high.empty()) {
    kernels::lift(out, low, low_bound, q);
    return;
  }
  kernels::lift(out, high, high_bound, q);
  kernels::scale(out, out, std::uint64_t{1} << kLowBits, q);
  kernels::lift_add(out, low, low_bound, q);
}

std::shared_ptr<Scheme> Scheme::make(Parameters parameters) {
  check_settings(parameters);
  return (parameters.kind == Kind::kBgv ? make_bgv : make_ckks)(std::move(parameters));
}

Scheme::Scheme(Parameters parameters, std::size_t most_slots)
    : parameters_(std::move(parameters)),
      ring_(Ring::get(parameters_.ring_size, parameters_.primes)) {
  require_supported(parameters_.roots == roots_of(*ring_), "this choice of roots of unity",
                    "make the context with GenCryptoContext");
  if (parameters_.batch_size == 0) parameters_.batch_size = most_slots;
  require_supported(parameters_.batch_size <= most_slots,
                    "the BatchSize " + std::to_string(parameters_.batch_size),
                    "use one of at most " + std::to_string(most_slots));
  parameters_.extra_primes.clear();
}

void Scheme::set_up(CiphertextData fresh, const Bounds& limits) {
  require_supported(limits.noise >= rlwe::public_key_noise(ring().size()),
                    "a modulus with so little room for noise", "raise the MultiplicativeDepth");
  fresh_ = std::move(fresh);
  fresh_.noise_scale_degree = is_extended() ? 2 : 1;
  limits_ = limits;
}

KeyId Scheme::key_id() const {
  const auto digest = sha256(to_bytes([&](Writer& writer) {
    writer.put<SchemeTag>(tag());
    write_identity(writer);
  }));
  KeyId id{};
  std::copy_n(digest.begin(), id.size(), id.begin());
  return id;
}

std::unique_ptr<Ciphertext> Scheme::blank(double noise) const {
  auto out = std::make_unique<Ciphertext>();
  copy_form(out->data, fresh_);
  for (int i = 0; i < 2; ++i) out->data.elements.emplace_back(ring().limbs(), ring().size());
  out->bounds = {0, noise, noise_error(noise)};
  return out;
}

void Scheme::check(const CiphertextData& data) const {
  require_supported(data.elements.size() <= 3, "a ciphertext of more than three elements",
                    "call Relinearize on it first");
  require_valid(data.elements.size() >= 2, "a ciphertext has under two elements");
  const std::size_t limbs = data.elements.front().limbs();
  require_valid(limbs >= 1 && limbs <= ring().limbs(), "a ciphertext has the wrong primes");
  for (const Polynomial& element : data.elements) {
    require_valid(element.limbs() == limbs && element.width() == ring().size(),
                  "the elements of a ciphertext differ in shape");
  }
  check_scale(data);
}

std::unique_ptr<Ciphertext> Scheme::adopt(CiphertextData data) const {
  check(data);
  for (const Polynomial& element : data.elements) {
    for (std::size_t i = 0; i < element.limbs(); ++i) {
      require_valid(std::ranges::max(element.limb(i)) < ring().prime(i).value(),
                    "a residue is past its prime");
    }
  }
  auto out = std::make_unique<Ciphertext>();
  out->data = std::move(data);
  out->foreign = true;
  out->bounds = {limits_.value, limits_.noise, is_exact() ? 0 : Ciphertext::kUnknownError};
  return out;
}

void Scheme::require_fresh(const Ciphertext& ciphertext) const {
  if (ciphertext.foreign || ciphertext.divisor != 0 || ciphertext.lowered) {
    throw std::invalid_argument("only a fresh ciphertext can take a message or a multiplier");
  }
}

void Scheme::lower(Ciphertext& ciphertext) const {
  ciphertext.lowered = true;
  CiphertextData& data = ciphertext.data;
  data.level = is_extended() ? 1 : 0;
  data.noise_scale_degree = 2;
  data.scaling_factor = level_scale() * level_scale();
  if (!is_extended()) return;
  for (Polynomial& element : data.elements) {
    Polynomial kept(main_limbs(), ring().size());
    for (std::size_t i = 0; i < kept.limbs(); ++i) {
      std::ranges::copy(element.limb(i), kept.limb(i).begin());
    }
    element.set_zero();  // it may be a cache's secret
    element = std::move(kept);
  }
}

Encoded Scheme::admit(Ciphertext& ciphertext, const Message& message) const {
  if (message.size() > slots()) throw std::invalid_argument("the message has too many values");
  require_fresh(ciphertext);
  Bounds& bounds = ciphertext.bounds;
  const double value = bounds.value == 0 ? message.bound : round_up(bounds.value + message.bound);
  if (!(value <= limits_.value)) {
    throw CapacityError(
        "the slots of this OpenFHE context have too little room for this operation; encrypt with "
        "the key itself or a ZeroPool");
  }
  Encoded encoded = encode(message);
  bounds.value = value;
  bounds.error = round_up(bounds.error + message_error(message.bound, message.size()));
  return encoded;
}

std::size_t Scheme::ciphertext_memory(std::size_t /*count*/) const {
  return sizeof(Ciphertext) + 2 * ring().limbs() * ring().size() * sizeof(std::uint64_t);
}

void Scheme::add_plain(hecache::Ciphertext& ciphertext, const Message& message) const {
  const Encoded encoded = admit(cast(ciphertext), message);
  Polynomial& c0 = cast(ciphertext).data.elements.front();
  SecretBuffer<std::uint64_t> limb(ring().size());
  for (std::size_t i = 0; i < ring().limbs(); ++i) {
    encoded.lift(limb, ring().prime(i));
    kernels::forward(limb, ring().tables(i));
    kernels::add(c0.limb(i), c0.limb(i), limb, ring().prime(i));
  }
}

bool Scheme::try_add(hecache::Ciphertext& sum, const hecache::Ciphertext& other) const {
  Ciphertext& a = cast(sum);
  const Ciphertext& b = cast(other);
  const Bounds bounds = a.bounds + b.bounds;
  if (a.foreign || b.foreign || a.divisor != 0 || b.divisor != 0 || bounds.load(limits_) > 1) {
    return false;
  }
  if (a.lowered != b.lowered) {
    if (a.lowered || a.bounds.value != 0) return false;
    lower(a);  // a zero is one at any scale
  }
  for (std::size_t k = 0; k < 2; ++k) {
    Polynomial& element = a.data.elements[k];
    for (std::size_t i = 0; i < element.limbs(); ++i) {
      kernels::add(element.limb(i), element.limb(i), b.data.elements[k].limb(i), ring().prime(i));
    }
  }
  a.bounds = bounds;
  return true;
}

std::unique_ptr<hecache::Ciphertext> Scheme::copy(const hecache::Ciphertext& ciphertext) const {
  return std::make_unique<Ciphertext>(cast(ciphertext));
}

void Scheme::multiply(hecache::Ciphertext& ciphertext, std::int64_t factor) const {
  require_fresh(cast(ciphertext));
  ciphertext.bounds = product_bounds(ciphertext.bounds, factor);
  for (Polynomial& element : cast(ciphertext).data.elements) {
    for (std::size_t i = 0; i < element.limbs(); ++i) {
      const Modulus& q = ring().prime(i);
      kernels::scale(element.limb(i), element.limb(i), q.lift(factor), q);
    }
  }
}

Bounds Scheme::weigh(const hecache::Ciphertext& /*ciphertext*/, const Norms& /*norms*/) const {
  throw_no_sums();
}

std::unique_ptr<Operand> Scheme::operand(const hecache::Ciphertext& /*ciphertext*/) const {
  throw_no_sums();
}

std::unique_ptr<Accumulator> Scheme::accumulator() const { throw_no_sums(); }

void Scheme::write_identity(Writer& writer) const {
  ring().write(writer);
  writer.put<Scaling>(parameters_.scaling);
  writer.put<std::uint64_t>(parameters_.plaintext_modulus);
  writer.put<std::uint32_t>(static_cast<std::uint32_t>(slots()));
  write_sized(writer, std::as_bytes(std::span(parameters_.key_tag)));
}

void Scheme::write(Writer& writer) const {
  write_identity(writer);
  write_sized(writer, parameters_.opaque);
}

std::shared_ptr<Scheme> Scheme::read(Kind kind, Reader& reader) {
  const auto ring = Ring::read(reader);
  Parameters parameters;
  parameters.kind = kind;
  parameters.ring_size = ring->size();
  parameters.primes.assign(ring->primes().begin(), ring->primes().end());
  parameters.roots = roots_of(*ring);
  parameters.scaling = reader.get<Scaling>();
  parameters.plaintext_modulus = reader.get<std::uint64_t>();
  parameters.noise_scale = kind == Kind::kBgv ? parameters.plaintext_modulus : 1;
  parameters.batch_size = reader.get<std::uint32_t>();
  require_valid(parameters.batch_size != 0, "there are no slots");
  const Bytes key_tag = read_sized(reader);
  // The tag is quoted in messages.
  const auto is_printable = [](std::byte b) { return b >= std::byte{' '} && b <= std::byte{'~'}; };
  require_valid(key_tag.size() <= kLongestTag && std::ranges::all_of(key_tag, is_printable),
                "a key tag is too long, or not printable ASCII");
  parameters.key_tag.assign(reinterpret_cast<const char*>(key_tag.data()), key_tag.size());
  const Bytes opaque = read_sized(reader);
  parameters.opaque.assign(opaque.begin(), opaque.end());
  return make(std::move(parameters));
}

void Scheme::write_ciphertext(Writer& writer, const hecache::Ciphertext& ciphertext,
                              std::size_t /*count*/) const {
  const Ciphertext& own = cast(ciphertext);
  const CiphertextData& data = own.data;
  if (own.foreign) {
    writer.put<Origin>(Origin::kForeign);
    writer.put<std::uint8_t>(static_cast<std::uint8_t>(data.elements.size()));
    writer.put<std::uint8_t>(static_cast<std::uint8_t>(data.elements.front().limbs()));
    writer.put<std::uint32_t>(data.level);
    writer.put<std::uint32_t>(data.noise_scale_degree);
    writer.put<double>(data.scaling_factor);
    writer.put<std::uint64_t>(data.scaling_factor_int);
    writer.put<std::uint32_t>(data.slots);
  } else {
    writer.put<Origin>(own.lowered ? Origin::kLowered : Origin::kFresh);
    writer.put<std::uint64_t>(own.divisor);
  }
  for (const Polynomial& element : data.elements) {
    ring().write_polynomial(writer, element, ring().size());
  }
}

std::unique_ptr<hecache::Ciphertext> Scheme::read_ciphertext(Reader& reader,
                                                             std::size_t count) const {
  auto out = std::make_unique<Ciphertext>();
  CiphertextData& data = out->data;
  const auto origin = reader.get<Origin>();
  require_valid(origin <= (is_exact() ? Origin::kForeign : Origin::kLowered),
                "a ciphertext is of an unknown form");
  out->foreign = origin == Origin::kForeign;
  std::size_t elements = 2;
  std::size_t limbs = ring().limbs();
  if (out->foreign) {
    elements = reader.get<std::uint8_t>();
    limbs = reader.get<std::uint8_t>();
    require_valid(elements <= 3 && limbs <= ring().limbs(), "a ciphertext is too large");
    data.level = reader.get<std::uint32_t>();
    data.noise_scale_degree = reader.get<std::uint32_t>();
    data.scaling_factor = reader.get<double>();
    data.scaling_factor_int = reader.get<std::uint64_t>();
    data.slots = reader.get<std::uint32_t>();
  } else {
    copy_form(data, fresh_);
    if (origin == Origin::kLowered) {
      lower(*out);
      limbs = main_limbs();
    }
    out->divisor = reader.get<std::uint64_t>();
    require_valid(out->divisor <= (is_exact() ? 0 : Ciphertext::kMaxDivisor),
                  "a divisor is out of range");
  }
  while (data.elements.size() < elements) {
    data.elements.push_back(ring().read_limbs(reader, limbs, ring().size()));
  }
  require_valid(is_exact() || (count <= data.slots && data.slots <= slots()),
                "a ciphertext has an impossible number of slots");
  check(data);
  return out;
}

}  // namespace hecache::openfhe
