#include "adapters/openfhe/scheme.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>
#include <vector>

#include "hecache/base/errors.hpp"
#include "hecache/random/generator.hpp"
#include "hecache/schemes/rlwe/noise.hpp"

namespace hecache::foreign {
namespace {

// OpenFHE's errors are Gaussian with a deviation of 3.19, so our noise model covers them.
static_assert(kErrorVariance >= 3.19 * 3.19);

class OpenFheCiphertext final : public Ciphertext {
 public:
  OpenFheCiphertext(std::shared_ptr<const Handle> context, std::size_t memory)
      : context_(std::move(context)), memory_(memory) {}
  ~OpenFheCiphertext() override {
    if (!secret_) return;
    try {
      call([this] { context_->get().attr("EvalSubInPlace")(handle.get(), handle.get()); });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The interpreter is exiting, and the memory goes with the process.
    }
  }

  [[nodiscard]] std::size_t memory() const override { return memory_; }
  // Left to the destructor, since a fork handler cannot call Python.
  void wipe() noexcept override { secret_ = true; }

  Handle handle;
  bool squared_scale = false;  // on CKKS, once it has been multiplied by a real

 private:
  std::shared_ptr<const Handle> context_;
  std::size_t memory_;
  bool secret_ = false;
};

Handle& handle_of(Ciphertext& any) { return dynamic_cast<OpenFheCiphertext&>(any).handle; }
const py::object& object_of(const Ciphertext& any) {
  return dynamic_cast<const OpenFheCiphertext&>(any).handle.get();
}

bool has_squared_scale(const Ciphertext& any) {
  return dynamic_cast<const OpenFheCiphertext&>(any).squared_scale;
}

struct Term final : Operand {
  explicit Term(const Ciphertext& source) : ciphertext(source) {}
  const Ciphertext& ciphertext;
};

class Sum final : public Accumulator {
 public:
  explicit Sum(const Scheme& scheme) : scheme_(scheme) {}

  void add(Operand& operand, const Weights& weights) override {
    const Ciphertext& source = dynamic_cast<Term&>(operand).ciphertext;
    const std::int64_t weight = weights.values[0];
    if (weight == 1 && joins(source)) return;
    auto product = scheme_.copy(source);
    scheme_.multiply(*product, weight);
    if (!joins(*product)) parts_.push_back(std::move(product));
  }

  std::vector<std::unique_ptr<Ciphertext>> finish(const Bounds& /*bounds*/) override {
    return std::move(parts_);
  }

 private:
  bool joins(const Ciphertext& term) {
    return !parts_.empty() && scheme_.try_add(*parts_.back(), term);
  }

  const Scheme& scheme_;
  std::vector<std::unique_ptr<Ciphertext>> parts_;
};

// Encrypts under one of OpenFHE's keys, public or private.
template <class Base>
class OpenFheKey : public Base {
 public:
  OpenFheKey(Context context, py::object key)
      : context_(std::move(context)), key_(std::move(key)) {}

  [[nodiscard]] const Context& context() const override { return context_; }
  [[nodiscard]] FreshZero encrypt_zero() const override {
    return FreshZero(scheme().encrypt_zero(key_));
  }
  // One call of Encrypt, as a user of OpenFHE would make.
  [[nodiscard]] std::unique_ptr<Ciphertext> encrypt(const Message& message) const override {
    return scheme().encrypt(key_, message);
  }
  void write(Writer& writer) const override { scheme().write(writer); }

 protected:
  [[nodiscard]] const OpenFheScheme& scheme() const {
    return dynamic_cast<const OpenFheScheme&>(*context_.scheme);
  }
  [[nodiscard]] const Handle& key() const { return key_; }

 private:
  Context context_;
  Handle key_;
};

class OpenFheSecretKey final : public OpenFheKey<SecretKey> {
 public:
  OpenFheSecretKey(const Context& context, const py::object& pair)
      : OpenFheKey(context, pair.attr("secretKey")),
        public_(std::make_shared<OpenFheKey<Key>>(context, pair.attr("publicKey"))) {}

  [[nodiscard]] std::shared_ptr<const Key> public_key() const override { return public_; }
  void decrypt(const Ciphertext& ciphertext, Plaintext out) const override {
    if (std::visit([](auto slots) { return slots.size(); }, out) != 1) {
      throw std::invalid_argument("there are not that many slots");
    }
    scheme().decrypt(key(), ciphertext, out);
  }

 private:
  std::shared_ptr<const Key> public_;
};

}  // namespace

std::shared_ptr<SecretKey> keygen(const py::function& make_context, bool exact) {
  std::shared_ptr<SecretKey> key;
  call_alone([&] {
    const py::object context = make_context();
    const py::object pair = context.attr("KeyGen")();
    Context own{exact ? make_bgv(context, pair.attr("secretKey")) : make_ckks(context)};
    std::copy_n(system_seed().begin(), own.key_id.size(), own.key_id.begin());
    key = std::make_shared<OpenFheSecretKey>(own, pair);
  });
  return key;
}

OpenFheScheme::OpenFheScheme(const py::object& context)
    : context_(std::make_shared<Handle>(context)),
      modulus_(context.attr("GetModulus")().cast<double>()) {
  const auto size = context.attr("GetRingDimension")().cast<std::size_t>();
  const auto limbs = context.attr("GetMultiplicativeDepth")().cast<std::size_t>() + 1;
  fresh_noise_ = round_up(rlwe::kTailFactor * rlwe::public_key_noise(size));
  memory_ = sizeof(OpenFheCiphertext) + 2 * limbs * size * sizeof(std::uint64_t);
}

void OpenFheScheme::require_room(const Message& message, const Bounds& bounds) const {
  if (message.size() != 1) throw std::invalid_argument("the message must have one value");
  if (bounds.load(limits()) > 1) {
    throw CapacityError("the value does not fit a ciphertext of this " + name() +
                        " key; scale it down, or use a key with more room");
  }
}

std::unique_ptr<Ciphertext> OpenFheScheme::encrypt(const Handle& key,
                                                   const Message& message) const {
  auto out = std::make_unique<OpenFheCiphertext>(context_, memory_);
  out->bounds = message_bounds(message, fresh_noise_);
  require_room(message, out->bounds);
  call([&] { out->handle.reset(context().attr("Encrypt")(key.get(), encode(message))); });
  return out;
}

std::unique_ptr<Ciphertext> OpenFheScheme::encrypt_zero(const Handle& key) const {
  const std::int64_t zero = 0;
  return encrypt(key, {std::span(&zero, 1), 0});
}

py::object OpenFheScheme::decrypted(const Handle& key, const Ciphertext& ciphertext) const {
  return context().attr("Decrypt")(key.get(), object_of(ciphertext));
}

Bounds OpenFheScheme::weigh(const Ciphertext& ciphertext, const Norms& norms) const {
  const Bounds& bounds = ciphertext.bounds;
  return {bounds.value * norms.l1, bounds.noise * norms.l1, bounds.error * norms.l1};
}

void OpenFheScheme::add_plain(Ciphertext& ciphertext, const Message& message) const {
  Bounds bounds = sum_bounds(ciphertext.bounds, message_bounds(message, 0));
  // Unrounded, so that a zero has room for any message that a fresh encryption has.
  if (ciphertext.bounds.value == 0) bounds.value = message.bound;
  require_room(message, bounds);
  call([&] { context().attr("EvalAddInPlace")(object_of(ciphertext), addend(message)); });
  ciphertext.bounds = bounds;
}

bool OpenFheScheme::try_add(Ciphertext& sum, const Ciphertext& other) const {
  const Bounds bounds = sum_bounds(sum.bounds, other.bounds);
  if (bounds.load(limits()) > 1) return false;
  // OpenFHE leaves it to us to match the scales, which a product with 1 does exactly.
  if (has_squared_scale(other) && !has_squared_scale(sum)) multiply_real(sum, 1);
  call([&] {
    py::object term = object_of(other);
    if (has_squared_scale(sum) && !has_squared_scale(other)) {
      term = context().attr("EvalMult")(term, 1.0);
    }
    context().attr("EvalAddInPlace")(object_of(sum), term);
  });
  sum.bounds = bounds;
  return true;
}

std::unique_ptr<Ciphertext> OpenFheScheme::copy(const Ciphertext& ciphertext) const {
  auto out = std::make_unique<OpenFheCiphertext>(context_, memory_);
  out->bounds = ciphertext.bounds;
  out->squared_scale = has_squared_scale(ciphertext);
  call([&] { out->handle.reset(object_of(ciphertext).attr("Clone")()); });
  return out;
}

// EvalMultNoCheck is OpenFHE's product with an unsigned integer. EvalMult would spend a level.
void OpenFheScheme::multiply(Ciphertext& ciphertext, std::int64_t factor) const {
  const Bounds bounds = product_bounds(ciphertext.bounds, factor);
  if (factor == 1) return;
  const auto word = static_cast<std::uint64_t>(factor);
  call([&] {
    py::object product = object_of(ciphertext);
    if (factor != -1) {
      product = context().attr("EvalMultNoCheck")(product, factor < 0 ? 0 - word : word);
    }
    if (factor < 0) context().attr("EvalNegateInPlace")(product);
    handle_of(ciphertext).reset(std::move(product));
  });
  ciphertext.bounds = bounds;
}

// No Rescale follows: it divides by a prime that is only near the scale, and so adds an error.
void OpenFheScheme::multiply_real(Ciphertext& any, double factor) const {
  auto& ciphertext = dynamic_cast<OpenFheCiphertext&>(any);
  if (ciphertext.squared_scale) {
    throw std::invalid_argument("a ciphertext can be multiplied by a real only once");
  }
  call([&] { ciphertext.handle.reset(context().attr("EvalMult")(object_of(any), factor)); });
  ciphertext.squared_scale = true;
}

std::unique_ptr<Operand> OpenFheScheme::operand(const Ciphertext& ciphertext) const {
  return std::make_unique<Term>(ciphertext);
}

std::unique_ptr<Accumulator> OpenFheScheme::accumulator() const {
  return std::make_unique<Sum>(*this);
}

void OpenFheScheme::write(Writer& /*writer*/) const {
  throw py::type_error(
      "keys and values of " + name() +
      " live in one process and cannot be saved or pickled; use a key from he.keygen(), or "
      "he.openfhe.import_key for one that OpenFHE shares");
}

void OpenFheScheme::write_ciphertext(Writer& writer, const Ciphertext& /*ciphertext*/,
                                     std::size_t /*count*/) const {
  write(writer);
}

std::unique_ptr<Ciphertext> OpenFheScheme::read_ciphertext(Reader& /*reader*/,
                                                           std::size_t /*count*/) const {
  throw CorruptDataError("values of " + name() + " have no stored form");
}

}  // namespace hecache::foreign
