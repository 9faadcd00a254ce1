#include "hecache/wire/openfhe_format.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>

#include "hecache/base/errors.hpp"
#include "hecache/kernels/modulus.hpp"
#include "hecache/schemes/openfhe/interop.hpp"
#include "hecache/wire/openfhe_context.hpp"

namespace hecache::wire {
namespace {

using cereal::Archive;
using cereal::Class;
using cereal::require;
using cereal::Rings;
using openfhe::Parameters;

constexpr std::size_t kLongestTag = 256;
constexpr std::size_t kMaxElements = 3;
constexpr std::uint32_t kEvaluationForm = 0;

enum class Object : std::uint8_t { kContext, kKey, kCiphertext };

std::uint32_t encoding_of(const Parameters& parameters) {
  return parameters.kind == openfhe::Kind::kCkks ? 4 : 2;  // CKKS_PACKED, PACKED
}

// An archive does not name its class, but the three differ in their first two words.
void expect_object(Bytes data, Object wanted) {
  Archive archive(data);
  archive.own_class();
  archive.new_object();
  const auto version = archive.get<std::uint32_t>();
  const auto next = archive.get<std::uint32_t>();
  if (version > 1) return;  // and is refused by its number
  Object found = Object::kKey;
  if (version == 1) found = (next & cereal::kFirst) != 0 ? Object::kContext : Object::kCiphertext;
  if (found == wanted) return;
  const auto name = [](Object object) -> std::string {
    if (object == Object::kKey) return "key";
    return object == Object::kContext ? "context" : "ciphertext";
  };
  throw std::invalid_argument("expected an OpenFHE " + name(wanted) + ", but the data holds a " +
                              name(found));
}

Parameters read_lone_context(Bytes data) {
  expect_object(data, Object::kContext);
  Archive archive(data);
  Rings rings(archive);
  Parameters parameters = cereal::read_context(archive, rings);
  archive.finish();
  return parameters;
}

// What keys and ciphertexts start with: a context and a key tag.
Parameters read_head(Archive& archive, Rings& rings, Object object) {
  expect_object(archive.source(), object);
  archive.own_class();
  archive.new_object();
  archive.enter(Class::kOuter, object == Object::kCiphertext ? 1 : 0);
  if (object == Object::kKey) archive.enter(Class::kKey);
  archive.enter(Class::kCryptoObject);
  Parameters parameters = cereal::read_context(archive, rings);
  parameters.key_tag = archive.text(kLongestTag);
  return parameters;
}

template <bool kSecret>
BasicPolynomial<kSecret> read_polynomial(Archive& archive, Rings& rings,
                                         const Parameters& parameters) {
  archive.enter(Class::kPolynomial);
  std::vector<Bytes> words(archive.length(parameters.primes.size()));
  require(!words.empty(), "a polynomial is empty");
  std::vector<cereal::Limb> limbs;
  const auto check_form = [&] {
    require(archive.get<std::uint32_t>() == kEvaluationForm,
            "a polynomial is not in evaluation form");
  };
  for (std::size_t i = 0; i < words.size(); ++i) {
    archive.enter(Class::kLimb);
    archive.own_class();
    require(archive.get<std::uint8_t>() == 1, "a polynomial is empty");
    archive.enter(Class::kVector);
    require(archive.get<std::uint64_t>() == parameters.ring_size, "a polynomial has another size");
    words[i] = archive.bytes(parameters.ring_size * sizeof(std::uint64_t));
    const auto modulus = archive.get<std::uint64_t>();
    check_form();
    const cereal::Limb limb = limbs.emplace_back(rings.limb());
    require(limb.ring_size == parameters.ring_size && limb.prime == parameters.primes[i] &&
                limb.root == parameters.roots[i] && modulus == limb.prime,
            "a polynomial is not of the context's ring");
  }
  check_form();
  require(rings.tower() == limbs, "a polynomial's primes disagree");

  BasicPolynomial<kSecret> polynomial(words.size(), parameters.ring_size);
  for (std::size_t i = 0; i < words.size(); ++i) {
    std::ranges::copy(words[i], std::as_writable_bytes(polynomial.limb(i)).begin());
  }
  return polynomial;
}

// Either fault would decrypt to wrong numbers that look sound.
void check_scale(const openfhe::CiphertextData& data, const Parameters& parameters) {
  if (parameters.kind == openfhe::Kind::kBgv) {
    require(parameters.scaling > openfhe::Scaling::kFixedAuto || data.scaling_factor_int == 1,
            "a ciphertext has a scaling factor that its context never uses");
    return;
  }
  double bits = 0;
  for (std::size_t i = 0; i < data.elements[0].limbs(); ++i) {
    bits += std::log2(static_cast<double>(parameters.primes[i]));
  }
  if (std::log2(data.scaling_factor) >= bits) {
    throw CapacityError(
        "a ciphertext's scale has outgrown its modulus, so its values are lost; compute it in a "
        "context with a greater MultiplicativeDepth, and under FIXEDMANUAL rescale each product");
  }
}

void put_words(Writer& writer, std::initializer_list<std::uint32_t> words) {
  for (const std::uint32_t word : words) writer.put<std::uint32_t>(word);
}

// The words, lowest first, and then the number of bits.
void put_big_integer(Writer& writer, const std::vector<std::uint64_t>& words) {
  writer.put<std::uint64_t>(words.size());
  writer.bytes(std::as_bytes(std::span(words)));
  const auto unused = static_cast<std::size_t>(std::countl_zero(words.back()));
  writer.put<std::uint32_t>(static_cast<std::uint32_t>(64 * words.size() - unused));
}

std::vector<std::uint64_t> product_of(std::span<const std::uint64_t> factors) {
  std::vector<std::uint64_t> words{1};
  for (const std::uint64_t factor : factors) {
    std::uint64_t carry = 0;
    for (std::uint64_t& word : words) {
      const Uint128 wide = Uint128{word} * factor + carry;
      word = static_cast<std::uint64_t>(wide);
      carry = static_cast<std::uint64_t>(wide >> 64);
    }
    if (carry != 0) words.push_back(carry);
  }
  return words;
}

}  // namespace

std::shared_ptr<Key> read_openfhe_key(Bytes context, Bytes key) {
  const Parameters given = read_lone_context(context);
  Archive archive(key);
  Rings rings(archive);
  Parameters parameters = read_head(archive, rings, Object::kKey);
  if (parameters.opaque != given.opaque) {
    throw WrongKeyError("the key is of another OpenFHE context; pass the context that made it");
  }
  if (parameters.key_tag.empty()) {
    cereal::refuse("OpenFHE keys without a key tag", "give both keys of the pair one tag");
  }
  // A public key goes on with its two elements' count, and a secret one with a class version of 0.
  if (Reader(key.subspan(archive.position())).get<std::uint32_t>() != 2) {
    const openfhe::SecretKeyData data{read_polynomial<true>(archive, rings, parameters)};
    archive.finish();
    require(data.s.limbs() == parameters.primes.size(), "the key lacks some primes");
    return openfhe::import_secret_key(std::move(parameters), data);
  }
  archive.length(2);
  const openfhe::PublicKeyData data{read_polynomial<false>(archive, rings, parameters),
                                    read_polynomial<false>(archive, rings, parameters)};
  archive.finish();
  require(std::min(data.a.limbs(), data.b.limbs()) == parameters.primes.size(),
          "the key lacks some primes");
  return openfhe::import_public_key(std::move(parameters), data);
}

bool is_openfhe_context(Bytes context, const Parameters& parameters) {
  return read_lone_context(context).opaque == parameters.opaque;
}

openfhe::CiphertextData read_openfhe_ciphertext(Bytes data, const Parameters& parameters) {
  Archive archive(data);
  Rings rings(archive);
  const Parameters own = read_head(archive, rings, Object::kCiphertext);
  if (own.key_tag != parameters.key_tag) {
    throw WrongKeyError("a ciphertext is under the OpenFHE key with tag '" + own.key_tag +
                        "', not '" + parameters.key_tag + "'; import the key that encrypted it");
  }
  if (own.opaque != parameters.opaque) {
    throw WrongKeyError(
        "a ciphertext is of another OpenFHE context than the key; import the key that encrypted "
        "it");
  }

  openfhe::CiphertextData out;
  const std::size_t elements = archive.length(cereal::kMaxLimbs);
  if (elements > kMaxElements) {
    cereal::refuse("ciphertexts of more than three elements", "call Relinearize first");
  }
  require(elements >= 2, "a ciphertext has too few elements");
  while (out.elements.size() < elements) {
    out.elements.push_back(read_polynomial<false>(archive, rings, parameters));
    require(out.elements.back().limbs() == out.elements[0].limbs(),
            "a ciphertext's elements differ in size");
  }
  out.slots = archive.get<std::uint32_t>();
  out.level = archive.get<std::uint32_t>();
  if (archive.get<std::uint32_t>() != 0) {
    cereal::refuse("ciphertexts after proxy re-encryption", "decrypt them with OpenFHE");
  }
  out.noise_scale_degree = archive.get<std::uint32_t>();
  out.scaling_factor = archive.get<double>();
  out.scaling_factor_int = archive.get<std::uint64_t>();
  if (archive.get<std::uint32_t>() != encoding_of(parameters)) {
    cereal::refuse("ciphertexts in coefficient or string encoding",
                   "encode with MakePackedPlaintext or MakeCKKSPackedPlaintext");
  }
  archive.new_object();
  if (archive.get<std::uint64_t>() != 0) {
    cereal::refuse("ciphertexts with metadata", "clear the metadata map first");
  }
  archive.finish();
  check_scale(out, parameters);
  return out;
}

OpenFheWriter::OpenFheWriter(const Parameters& parameters) : parameters_(parameters) {
  head_ = to_bytes([&](Writer& writer) {
    writer.put<std::uint8_t>(cereal::kLittleEndian);
    put_words(writer, {cereal::kOwnClass, cereal::kFirst | 1, 1, 0});
    writer.bytes(parameters.opaque);
    writer.put<std::uint64_t>(parameters.key_tag.size());
    writer.bytes(std::as_bytes(std::span(parameters.key_tag)));
  });
  // The context's bytes may come from a file, and the key id does not cover them.
  Archive archive(head_);
  Rings rings(archive);
  const Parameters stated = read_head(archive, rings, Object::kCiphertext);
  const auto essence = [](const Parameters& each) {
    return std::tie(each.kind, each.scaling, each.ring_size, each.primes, each.roots,
                    each.plaintext_modulus, each.key_tag, each.opaque);
  };
  require_valid(essence(stated) == essence(parameters), "its OpenFHE context is not its scheme's");
}

// The ring of a ciphertext that has lost its last primes.
void OpenFheWriter::write_tower(Writer& writer, std::size_t limbs) const {
  const auto size = static_cast<std::uint32_t>(parameters_.ring_size);
  put_words(writer, {2 * size, size});
  put_big_integer(writer, product_of(std::span(parameters_.primes).first(limbs)));
  for (int i = 0; i < 3; ++i) put_big_integer(writer, {0});
  writer.put<std::uint64_t>(limbs);
  for (std::uint32_t i = 0; i < limbs; ++i) {
    put_words(writer, {cereal::kOwnClass, cereal::kTowerNumber + 1 + i});
  }
}

void OpenFheWriter::write(Writer& writer, const openfhe::CiphertextData& data) const {
  const std::vector<std::uint64_t>& primes = parameters_.primes;
  auto objects = static_cast<std::uint32_t>(cereal::kTowerNumber + primes.size() + 2);
  writer.bytes(head_);
  writer.put<std::uint64_t>(data.elements.size());
  for (const Polynomial& element : data.elements) {
    const auto version = [&](std::size_t limb) {
      if (&element == data.elements.data() && limb == 0) writer.put<std::uint32_t>(0);
    };
    version(0);
    writer.put<std::uint64_t>(element.limbs());
    for (std::uint32_t i = 0; i < element.limbs(); ++i) {
      version(i);
      writer.put<std::uint32_t>(cereal::kOwnClass);
      writer.put<std::uint8_t>(1);
      version(i);
      writer.put<std::uint64_t>(element.width());
      writer.bytes(std::as_bytes(element.limb(i)));
      writer.put<std::uint64_t>(primes[i]);
      put_words(writer, {kEvaluationForm, cereal::kOwnClass, cereal::kTowerNumber + 1 + i});
    }
    put_words(writer, {kEvaluationForm, cereal::kOwnClass});
    if (element.limbs() == primes.size()) {
      writer.put<std::uint32_t>(cereal::kTowerNumber);
    } else {
      writer.put<std::uint32_t>(cereal::kFirst | ++objects);
      write_tower(writer, element.limbs());
    }
  }
  put_words(writer, {data.slots, data.level, 0, data.noise_scale_degree});
  writer.put<double>(data.scaling_factor);
  writer.put<std::uint64_t>(data.scaling_factor_int);
  put_words(writer, {encoding_of(parameters_), cereal::kFirst | ++objects});
  writer.put<std::uint64_t>(0);  // no metadata
}

}  // namespace hecache::wire
