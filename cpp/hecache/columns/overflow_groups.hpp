// Ge and Zdonik's overflow groups: where values go, and arithmetic on blocks that fill a whole
// Paillier plaintext. Numbers here are little-endian rows of bytes, one after another.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hecache/base/bytes.hpp"
#include "hecache/base/job.hpp"
#include "hecache/schemes/paillier/cryptosystem.hpp"

namespace hecache::overflow {

// Values go round the slices of a group, passing over any whose sum would exceed `capacity`. One
// that fits in none begins the next group. `places` receives block * slices + slice for each.
// Returns the first block of each group, and then the number of blocks.
std::vector<std::int64_t> place(std::span<const std::uint64_t> values, std::size_t slices,
                                std::uint64_t capacity, std::span<std::int64_t> places);

// Any number of this many bytes is a plaintext.
std::size_t plaintext_bytes(const paillier::Cryptosystem& system);
std::size_t ciphertext_bytes(const paillier::Cryptosystem& system);

// Plaintexts have `width` bytes each, at most plaintext_bytes.
void encrypt(const paillier::Cryptosystem& system, Bytes plaintexts, std::size_t width,
             std::span<std::byte> ciphertexts, Job& job);
// Throws CorruptDataError for a plaintext of more than `width` bytes.
void decrypt(const paillier::Trapdoor& trapdoor, Bytes ciphertexts, std::size_t width,
             std::span<std::byte> plaintexts, Job& job);

// Product i is of the blocks members[starts[i]] up to members[starts[i + 1]].
void multiply_subsets(const paillier::Cryptosystem& system, Bytes blocks,
                      std::span<const std::int64_t> members, std::span<const std::int64_t> starts,
                      std::span<std::byte> products, Job& job);

}  // namespace hecache::overflow
