#include "hecache/wire/openfhe_context.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <string>

namespace hecache::wire::cereal {
namespace {

using openfhe::Parameters;

// OpenFHE's feature bits.
constexpr std::uint32_t kMultiparty = 32;
constexpr std::uint32_t kUsualFeatures = 1 | 2 | 8 | 16;  // PKE, KEYSWITCH and both SHE levels

constexpr const char* kRemedy = "leave that setting at OpenFHE's default";

std::uint64_t read_word(Archive& archive) {
  archive.enter(Class::kWord);
  return archive.get<std::uint64_t>();
}

void skip_big_integer(Archive& archive) {
  archive.enter(Class::kBigInteger);
  archive.bytes(archive.length(kMaxLimbs) * sizeof(std::uint64_t));
  archive.get<std::uint32_t>();  // its bits
}

std::uint32_t read_ring_size(Archive& archive) {
  const auto order = archive.get<std::uint32_t>();
  const auto size = archive.get<std::uint32_t>();
  require(order == std::uint64_t{2} * size, "a ring's order is not twice its size");
  return size;
}

void expect(bool supported, const char* setting) {
  if (!supported) refuse(std::string("OpenFHE contexts with ") + setting, kRemedy);
}

bool is_ckks(const std::string& name) {
  if (name == "lbcrypto::CryptoParametersBFVRNS") {
    refuse("OpenFHE's BFV contexts", "use CCParamsBGVRNS, which is exact too");
  }
  const bool ckks = name == "lbcrypto::CryptoParametersCKKSRNS";
  require(ckks || name == "lbcrypto::CryptoParametersBGVRNS", "its scheme is unknown");
  return ckks;
}

void read_encoding(Archive& archive, Parameters& context) {
  archive.own_class();
  archive.new_object();
  archive.enter(Class::kEncoding);
  context.plaintext_modulus = archive.get<std::uint64_t>();
  context.plaintext_root = read_word(archive);
  // For rings whose order is no power of two.
  archive.bytes(2 * sizeof(std::uint64_t) + sizeof(std::uint32_t));
  context.batch_size = archive.get<std::uint32_t>();
}

void read_rlwe_settings(Archive& archive, Parameters& context) {
  const auto next = [&] { return archive.get<std::uint32_t>(); };
  expect(archive.get<float>() == 3.19F, "a StandardDeviation other than 3.19");
  archive.get<float>();  // assurance measure
  context.noise_scale = archive.get<std::uint64_t>();
  next();                 // digit size
  archive.get<double>();  // noise estimate
  // The depth, the counts of additions, key switches and hops, and the degree of relinearisation.
  archive.bytes(5 * sizeof(std::uint32_t));
  expect(next() == 1, "a SecretKeyDist other than UNIFORM_TERNARY");
  expect(next() == 0, "a PREMode (proxy re-encryption)");
  expect(next() == 1, "multiparty noise flooding (MultipartyMode)");
  expect(next() == 0, "the ExecutionMode EXEC_NOISE_ESTIMATION");
  expect(next() == 0, "noise flooding (DecryptionNoiseMode)");
  next();  // The security level is only a claim; the ring itself is checked.
  archive.bytes(3 * sizeof(double));  // of noise flooding
  expect(next() == 1, "multiparty keys (ThresholdNumOfParties)");
}

// HYBRID key switching works under further primes, enough to cover the widest of the digits that
// the tower is cut into. They are not serialised, and only their size matters to us.
std::vector<std::uint64_t> extra_primes(const Parameters& context, std::size_t digits,
                                        unsigned bits) {
  const std::size_t count = context.primes.size();
  require(digits >= 1 && digits <= count && bits >= 20 && bits <= 60,
          "its key switching is impossible");
  const std::size_t per_digit = (count + digits - 1) / digits;
  std::vector<double> widths(digits);
  for (std::size_t i = 0; i < count; ++i) {
    widths[i / per_digit] += std::log2(static_cast<double>(context.primes[i]));
  }
  const double needed = std::ceil(std::ceil(std::ranges::max(widths)) / bits);
  std::vector<std::uint64_t> stand_ins(static_cast<std::size_t>(needed), (1ULL << bits) - 1);
  return stand_ins;
}

void read_rns_settings(Archive& archive, Parameters& context) {
  const auto next = [&] { return archive.get<std::uint32_t>(); };
  const bool hybrid = next() == 2;
  const std::uint32_t scaling = next();
  expect(scaling <= 3, "the ScalingTechnique NORESCALE or COMPOSITESCALING");
  context.scaling = static_cast<openfhe::Scaling>(scaling);
  expect(next() == 0, "the EncryptionTechnique EXTENDED");
  next();  // BFV's multiplication
  const std::uint32_t digits = next();
  const std::uint32_t bits = next();
  if (hybrid) context.extra_primes = extra_primes(context, digits, bits);
  next();  // bits of the last prime
  next();  // compression level
  expect(next() == 1, "a CompositeDegree above 1");
  next();  // register size
  expect(next() == 0, "the CKKSDataType COMPLEX");
}

std::string scheme_class(bool ckks) {
  return ckks ? "lbcrypto::SchemeCKKSRNS" : "lbcrypto::SchemeBGVRNS";
}

// Enable(FHE) adds an object that holds nothing until bootstrapping is set up.
void skip_bootstrapping(Archive& archive) {
  if (archive.derived_class().empty()) return;
  archive.new_object();
  if (archive.get<std::uint64_t>() != 0) {
    refuse("OpenFHE contexts after EvalBootstrapSetup",
           "import the key before that call, and decrypt such results with OpenFHE");
  }
  archive.get<std::uint32_t>();  // correction factor
}

}  // namespace

Limb Rings::limb() {
  archive_.own_class();
  const auto [number, follows] = archive_.shared();
  if (follows) {
    archive_.enter(Class::kLimbParameters);
    archive_.enter(Class::kLimbParametersBase);
    limbs_[number] = {read_ring_size(archive_), read_word(archive_), read_word(archive_)};
    require(limbs_[number].prime > 2, "a prime is too small");
    archive_.bytes(2 * sizeof(std::uint64_t));  // for rings whose order is no power of two
  }
  require(limbs_.contains(number), "a reference is to the wrong kind of object");
  return limbs_[number];
}

std::vector<Limb> Rings::tower() {
  archive_.own_class();
  const auto [number, follows] = archive_.shared();
  if (follows) {
    archive_.enter(Class::kTower);
    archive_.enter(Class::kTowerBase);
    const std::uint32_t size = read_ring_size(archive_);
    for (int i = 0; i < 4; ++i) skip_big_integer(archive_);
    std::vector<Limb> limbs(archive_.length(kMaxLimbs));
    require(!limbs.empty(), "a ring has no prime");
    for (Limb& each : limbs) {
      each = limb();
      require(each.ring_size == size, "the primes are for rings of different sizes");
    }
    towers_[number] = std::move(limbs);
  }
  require(towers_.contains(number), "a reference is to the wrong kind of object");
  return towers_[number];
}

Parameters read_context(Archive& archive, Rings& rings) {
  Parameters context;
  const std::size_t start = archive.position();
  const std::size_t earlier = archive.numbered().size();
  archive.own_class();
  archive.new_object();
  archive.enter(Class::kContext, 1);
  const bool ckks = is_ckks(archive.derived_class());
  context.kind = ckks ? openfhe::Kind::kCkks : openfhe::Kind::kBgv;
  archive.new_object();
  for (const Class type : {Class::kSchemeParameters, Class::kRnsParameters, Class::kRlweParameters,
                           Class::kBaseParameters}) {
    archive.enter(type);
  }
  for (const Limb& limb : rings.tower()) {
    context.ring_size = limb.ring_size;
    context.primes.push_back(limb.prime);
    context.roots.push_back(limb.root);
  }
  require(archive.numbered().size() == earlier + 3 + context.primes.size(), "a prime is repeated");
  read_encoding(archive, context);
  read_rlwe_settings(archive, context);
  read_rns_settings(archive, context);

  require(archive.derived_class() == scheme_class(ckks), "its schemes disagree");
  archive.new_object();
  for (const Class type : {Class::kScheme, Class::kRnsScheme, Class::kBaseScheme}) {
    archive.enter(type);
  }
  const Bytes fixed = archive.source().subspan(start, archive.position() - start);
  const std::size_t objects = archive.numbered().size() - earlier;
  skip_bootstrapping(archive);
  expect(archive.derived_class().empty(), "the feature SCHEMESWITCH");
  expect((archive.get<std::uint32_t>() & kMultiparty) == 0, "the feature MULTIPARTY");
  const auto scheme_id = archive.get<std::uint32_t>();
  require(scheme_id == (ckks ? 1 : 3), "its schemes disagree");

  context.opaque = to_bytes([&](Writer& writer) {
    writer.bytes(fixed);
    for (const std::uint32_t field : {0U, 0U, kUsualFeatures, scheme_id}) {
      writer.put<std::uint32_t>(field);
    }
  });
  for (std::uint32_t i = 0; i < objects; ++i) {
    const std::size_t at = archive.numbered()[earlier + i] - start;
    Writer(std::span(context.opaque).subspan(at)).put<std::uint32_t>(kFirst | (i + 2));
  }
  return context;
}

}  // namespace hecache::wire::cereal
