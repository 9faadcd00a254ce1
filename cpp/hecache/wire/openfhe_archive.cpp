#include "hecache/wire/openfhe_archive.hpp"

#include <algorithm>
#include <stdexcept>

#include "hecache/base/errors.hpp"

namespace hecache::wire::cereal {
namespace {

constexpr std::size_t kLongestName = 128;

}  // namespace

void throw_corrupt(const char* problem) {
  throw CorruptDataError(std::string("the data is not a whole serialisation by OpenFHE 1.6 (") +
                         problem + "); restore it from a good copy, or serialise it again");
}

void refuse(std::string_view what, std::string_view remedy) {
  throw std::invalid_argument("hecache does not support " + std::string(what) + "; " +
                              std::string(remedy));
}

Archive::Archive(Bytes source) : source_(source), reader_(source) {
  const auto first = get<std::uint8_t>();
  if (first == '{') refuse("OpenFHE's JSON serialisation", "serialise with BINARY");
  require(first == kLittleEndian, "it does not start as a little-endian archive does");
}

Bytes Archive::bytes(std::size_t count) {
  require(count <= reader_.remaining(), "it ends too soon");
  return reader_.bytes(count);
}

std::size_t Archive::length(std::size_t most) {
  const auto count = get<std::uint64_t>();
  require(count <= most, "a length is impossible");
  return count;
}

std::string Archive::text(std::size_t most) {
  const Bytes letters = bytes(length(most));
  std::string out(reinterpret_cast<const char*>(letters.data()), letters.size());
  // Names and tags are quoted in messages.
  require(std::ranges::all_of(out, [](char c) { return c >= ' ' && c <= '~'; }),
          "a name or a key tag is not printable ASCII");
  return out;
}

void Archive::finish() const { require(reader_.remaining() == 0, "bytes are left over"); }

void Archive::enter(Class type, std::uint32_t version) {
  const auto index = static_cast<std::size_t>(type);
  if (seen_[index]) return;
  seen_[index] = true;
  if (const auto found = get<std::uint32_t>(); found != version) {
    refuse("class version " + std::to_string(found) + " at byte " +
               std::to_string(position() - sizeof(found)) + " of this serialisation",
           "serialise it with OpenFHE 1.6, or upgrade hecache");
  }
}

void Archive::own_class() { require(get<std::uint32_t>() == kOwnClass, "an object is missing"); }

std::string Archive::derived_class() {
  const auto number = get<std::uint32_t>();
  if (number == 0) return "";
  require(number == (kFirst | ++names_), "a class is out of order");
  return text(kLongestName);
}

Archive::Shared Archive::shared() {
  const std::size_t start = position();
  const auto marked = get<std::uint32_t>();
  const Shared object{marked & ~kFirst, (marked & kFirst) != 0};
  if (object.follows) numbered_.push_back(start);
  require(object.follows ? object.number == numbered_.size()
                         : object.number >= 1 && object.number <= numbered_.size(),
          "an object is out of order");
  return object;
}

void Archive::new_object() { require(shared().follows, "an object is missing"); }

}  // namespace hecache::wire::cereal
