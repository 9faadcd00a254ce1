// Memory for polynomials. The first touch of small pages costs as much as the encryption that fills
// them, so polynomials are cut from huge pages, and up to 256 MiB of those are kept for reuse.
#pragma once

#include <cstddef>

namespace hecache::memory {

inline constexpr std::size_t kAlignment = 64;

// Uninitialised, and aligned to kAlignment. Throws std::bad_alloc.
void* allocate(std::size_t bytes);
void release(void* address, std::size_t bytes) noexcept;

// For memory from elsewhere that is about to be filled.
void prefer_huge_pages(void* address, std::size_t bytes) noexcept;

// Writes zeros that the compiler may not optimise away.
void wipe(void* address, std::size_t bytes) noexcept;
// The same for a forked child, which drops whole pages and so need not copy them first.
void forget(void* address, std::size_t bytes) noexcept;

}  // namespace hecache::memory
