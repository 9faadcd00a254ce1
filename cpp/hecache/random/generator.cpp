#include "hecache/random/generator.hpp"

// macOS declares getentropy in the first of these, and POSIX in the second.
#include <sys/random.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "hecache/base/memory.hpp"
#include "hecache/kernels/kernels.hpp"
#include "hecache/random/wide_aes.hpp"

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

#ifdef __x86_64__
bool has_vaes() noexcept {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  return __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_AES) != 0 &&
         __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_VAES) != 0;
}

// Asked on load, since the question is slow in a virtual machine.
const bool kHasVaes = has_vaes();
#endif

}  // namespace

Seed system_seed() {
  Seed seed{};
  SecretSeed::draw(seed);
  return seed;
}

Generator::Generator() : Generator(SecretSeed().bytes) {}

Generator::Generator(const Seed& seed) {
#ifdef __x86_64__
  // Every kernel set but the portable one implies AVX2.
  if (kHasVaes && kernels::active_set() != "portable") {
    schedule_ = SecretBuffer<std::byte>(wide_aes::kScheduleBytes);
    wide_aes::expand_key(schedule_.data(), seed.data());
    return;
  }
#endif
  stream_.emplace(Cipher::Mode::kCounter, seed);
}

void Generator::fill_from_schedule([[maybe_unused]] std::span<std::byte> out) {
#ifdef __x86_64__
  using wide_aes::kBlockBytes;
  while (!out.empty()) {
    const std::size_t used = position_ % kBlockBytes;
    std::size_t count = out.size() / kBlockBytes * kBlockBytes;
    if (used == 0 && count != 0) {
      wide_aes::encrypt_counters(out.data(), schedule_.data(), position_ / kBlockBytes,
                                 count / kBlockBytes);
    } else {
      std::array<std::byte, kBlockBytes> block{};
      wide_aes::encrypt_counters(block.data(), schedule_.data(), position_ / kBlockBytes, 1);
      count = std::min(out.size(), kBlockBytes - used);
      std::ranges::copy(std::span(block).subspan(used, count), out.begin());
      memory::wipe(block.data(), block.size());
    }
    position_ += count;
    out = out.subspan(count);
  }
#else
  static_cast<void>(position_);
#endif
}

void Generator::fill_bytes(std::span<std::byte> out) {
  if (!stream_) {
    fill_from_schedule(out);
    return;
  }
  static constexpr std::array<std::byte, 4096> kZeros{};
  while (!out.empty()) {
    const std::size_t count = std::min(out.size(), kZeros.size());
    stream_->apply(std::span(kZeros).first(count), out);
    out = out.subspan(count);
  }
}

}  // namespace hecache
