#include "hecache/random/generator.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "hecache/base/memory.hpp"

namespace hecache {
namespace {

struct SecretSeed {
  SecretSeed() { draw(bytes); }
  SecretSeed(const SecretSeed&) = delete;
  SecretSeed& operator=(const SecretSeed&) = delete;
  ~SecretSeed() { memory::wipe(bytes.data(), bytes.size()); }

  static void draw(Seed& seed) {
    if (getentropy(seed.data(), seed.size()) != 0) {
      throw std::system_error(errno, std::generic_category(), "the system gave no randomness");
    }
  }

  Seed bytes{};
};

}  // namespace

Seed system_seed() {
  Seed seed{};
  SecretSeed::draw(seed);
  return seed;
}

Generator::Generator() : Generator(SecretSeed().bytes) {}

Generator::Generator(const Seed& seed) : stream_(Cipher::Mode::kCounter, seed) {}

void Generator::fill_bytes(std::span<std::byte> out) {
  static constexpr std::array<std::byte, 4096> kZeros{};
  while (!out.empty()) {
    const std::size_t count = std::min(out.size(), kZeros.size());
    stream_.apply(std::span(kZeros).first(count), out);
    out = out.subspan(count);
  }
}

}  // namespace hecache
