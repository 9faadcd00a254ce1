// What caches and columns know of an encryption scheme: the part that needs no key. Every object
// here that is const may be shared between threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "hecache/base/bytes.hpp"
#include "hecache/kernels/modulus.hpp"
#include "hecache/schemes/bounds.hpp"

namespace hecache {

// Stored in files, so a number is never reused.
enum class SchemeTag : std::uint8_t {
  kNone = 0,
  kBgv = 1,
  kCkks = 2,
  kPaillier = 3,
  kFahe = 4,
  kOpenFheBgv = 5,
  kOpenFheCkks = 6,
};

// Values for the first slots of a ciphertext: integers, or reals if the scheme is not exact.
struct Message {
  std::variant<std::span<const std::int64_t>, std::span<const double>> values;
  double bound;  // public; no value's magnitude is larger

  [[nodiscard]] std::size_t size() const {
    return std::visit([](auto span) { return span.size(); }, values);
  }
};

// Where decrypted slots go: int64 on exact schemes. The others fill Int128 with numbers of steps on
// the ciphertext's Grid, or doubles with the nearest to those.
using Plaintext = std::variant<std::span<std::int64_t>, std::span<double>, std::span<Int128>>;

// The public form of a ciphertext's slots.
struct Grid {
  int exponent = 0;    // each decrypts to a multiple of 2^exponent
  double largest = 0;  // no magnitude is larger, whether true or decrypted
};

class Ciphertext {
 public:
  virtual ~Ciphertext() = default;

  [[nodiscard]] virtual std::size_t memory() const = 0;
  // Frees whatever only slots from `count` on need.
  virtual void trim(std::size_t /*count*/) {}
  // For a ciphertext that is itself a secret. Only destruction may follow.
  virtual void wipe() noexcept = 0;
  // The same in a forked child, where writing to memory would first copy it.
  virtual void forget() noexcept { wipe(); }

  Bounds bounds;
};

// Clear weights on some slots of one ciphertext.
struct Weights {
  std::span<const std::uint32_t> slots;  // ascending, and so distinct
  std::span<const std::int64_t> values;  // of magnitude below 2^32
};

// A weight of 1 on some slots of one ciphertext.
struct SlotBits {
  std::span<const std::uint64_t> words;  // bit i % 64 of word i / 64 for slot i
  std::size_t count;                     // of the bits that are set

  // In ascending order.
  [[nodiscard]] std::vector<std::uint32_t> slots() const;
};

// A ciphertext, with room for what a scheme derives from it once and uses in several sums.
class Operand {
 public:
  virtual ~Operand() = default;
};

// A running weighted sum of slots. The caller keeps it within the scheme's limits.
class Accumulator {
 public:
  virtual ~Accumulator() = default;

  // There is at least one weight. The operand may then die, but its ciphertext lasts until
  // `finish`.
  virtual void add(Operand& operand, const Weights& weights) = 0;
  // The same as `add`, to which it lists the slots unless a scheme has a quicker way.
  virtual void add_selected(Operand& operand, const SlotBits& selected);
  // Ciphertexts of one value each, which add up to the sum. `bounds` is the total of
  // Scheme::weigh over everything added. Only destruction may follow.
  virtual std::vector<std::unique_ptr<Ciphertext>> finish(const Bounds& bounds) = 0;
};

// Checked, immutable parameters, and the operations that they allow.
class Scheme {
 public:
  virtual ~Scheme() = default;

  [[nodiscard]] virtual SchemeTag tag() const = 0;
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual bool is_exact() const { return true; }
  // Values in one ciphertext.
  [[nodiscard]] virtual std::size_t slots() const = 0;
  // About the memory of a fresh ciphertext of `count` values, and the least that a sum takes.
  [[nodiscard]] virtual std::size_t ciphertext_memory(std::size_t count) const = 0;
  [[nodiscard]] virtual std::size_t sum_memory() const { return ciphertext_memory(1); }

  [[nodiscard]] virtual Bounds limits() const = 0;
  // The bounds of a weighted sum of one ciphertext's slots.
  [[nodiscard]] virtual Bounds weigh(const Ciphertext& ciphertext, const Norms& norms) const = 0;
  [[nodiscard]] virtual Grid grid(const Ciphertext& ciphertext) const {
    return {0, ciphertext.bounds.value};
  }

  // Throws CapacityError, and changes nothing, if a limit would be passed.
  virtual void add_plain(Ciphertext& ciphertext, const Message& message) const = 0;
  // Slot by slot. Returns false, and changes nothing, if the two cannot share a ciphertext.
  [[nodiscard]] virtual bool try_add(Ciphertext& sum, const Ciphertext& other) const = 0;
  // Neither of these two draws randomness, so a result shows where it came from, and a product with
  // 0 is no secret. A scheme that lacks them throws std::invalid_argument.
  [[nodiscard]] virtual std::unique_ptr<Ciphertext> copy(const Ciphertext& ciphertext) const;
  // Every slot. Throws CapacityError, and changes nothing, if a limit would be passed.
  virtual void multiply(Ciphertext& ciphertext, std::int64_t factor) const;

  // `ciphertext` must outlive its operand, and the scheme both.
  [[nodiscard]] virtual std::unique_ptr<Operand> operand(const Ciphertext& ciphertext) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Accumulator> accumulator() const = 0;

  virtual void write(Writer& writer) const = 0;
  // `count` is the number of slots in use. The bounds are the caller's to store.
  virtual void write_ciphertext(Writer& writer, const Ciphertext& ciphertext,
                                std::size_t count) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Ciphertext> read_ciphertext(Reader& reader,
                                                                    std::size_t count) const = 0;

 protected:
  // The bounds of a product with `factor`. Throws CapacityError if they are past the limits.
  [[nodiscard]] Bounds product_bounds(const Bounds& bounds, std::int64_t factor) const;
};

}  // namespace hecache
