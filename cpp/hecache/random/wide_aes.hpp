// AES-256 in counter mode (FIPS 197, SP 800-38A) with the VAES instructions, which take two blocks
// at once and so double the speed of OpenSSL 3.0's. They take the same time for any key and data.
// Private to this folder, and only for x86-64 processors with AVX2 and VAES.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hecache::wide_aes {

constexpr std::size_t kBlockBytes = 16;
constexpr std::size_t kRounds = 14;
constexpr std::size_t kScheduleBytes = (kRounds + 1) * kBlockBytes;

// Takes a key of 32 bytes. The schedule is as secret as the key.
void expand_key(std::byte* schedule, const std::byte* key);
// Encrypts `count` numbers from `first` on, each as a big-endian block. They are below 2^63.
void encrypt_counters(std::byte* out, const std::byte* schedule, std::uint64_t first,
                      std::size_t count);

}  // namespace hecache::wide_aes
