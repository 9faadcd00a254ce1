// The framing of cereal's portable binary archives, which OpenFHE serialises into. A class's
// version precedes its first object only, and a shared object is written once and then referred to
// by number.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "hecache/base/bytes.hpp"

namespace hecache::wire::cereal {

constexpr std::uint8_t kLittleEndian = 1;
// Before a pointer whose object has the pointer's own class.
constexpr std::uint32_t kOwnClass = 0x40000000;
// In the number of an object or of a class name, where it first appears.
constexpr std::uint32_t kFirst = 0x80000000;

// The classes of OpenFHE that have a version in an archive.
enum class Class : std::uint8_t {
  kContext,
  kSchemeParameters,
  kRnsParameters,
  kRlweParameters,
  kBaseParameters,
  kTower,
  kTowerBase,
  kLimbParameters,
  kLimbParametersBase,
  kBigInteger,
  kWord,
  kEncoding,
  kScheme,
  kRnsScheme,
  kBaseScheme,
  kCryptoObject,
  kKey,
  kOuter,  // the key or the ciphertext itself
  kPolynomial,
  kLimb,
  kVector,
  kCount,
};

[[noreturn]] void throw_corrupt(const char* problem);
inline void require(bool condition, const char* problem) {
  if (!condition) throw_corrupt(problem);
}
// Throws std::invalid_argument, for sound data that cannot be matched exactly.
[[noreturn]] void refuse(std::string_view what, std::string_view remedy);

class Archive {
 public:
  // Reads the archive's own header.
  explicit Archive(Bytes source);

  [[nodiscard]] std::size_t position() const { return source_.size() - reader_.remaining(); }
  [[nodiscard]] Bytes source() const { return source_; }
  // Where the numbers of new objects stand, in order.
  [[nodiscard]] const std::vector<std::size_t>& numbered() const { return numbered_; }

  Bytes bytes(std::size_t count);
  template <class T>
  T get() {
    return Reader(bytes(sizeof(T))).get<T>();
  }
  // The length of a sequence.
  std::size_t length(std::size_t most);
  std::string text(std::size_t most);
  void finish() const;

  // Starts an object, and refuses any other version of its class.
  void enter(Class type, std::uint32_t version = 0);
  void own_class();
  // The class behind a pointer to a base class, or "" if that is null.
  std::string derived_class();

  struct Shared {
    std::uint32_t number;
    bool follows;  // or else it was read before
  };
  Shared shared();
  // A shared object that cannot have appeared before.
  void new_object();

 private:
  Bytes source_;
  Reader reader_;
  std::bitset<static_cast<std::size_t>(Class::kCount)> seen_;
  std::vector<std::size_t> numbered_;
  std::uint32_t names_ = 0;
};

}  // namespace hecache::wire::cereal
