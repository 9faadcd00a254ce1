#include "hecache/base/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <new>
#include <utility>

#include "hecache/base/fork.hpp"

namespace hecache::memory {
namespace {

constexpr std::size_t kSlabBytes = std::size_t{2} << 20U;
constexpr std::size_t kGranule = std::size_t{8} << 10U;
constexpr std::size_t kLargestCell = std::size_t{512} << 10U;
constexpr std::size_t kSpareSlabs = 128;

// One huge page, cut into equal cells. The header fills the start of its last granule. A free cell
// holds the address of the next one.
struct Slab {
  Slab* previous;
  Slab* next;
  void* free_cells;
  std::size_t untouched;  // the offset of the first cell that was never handed out
  std::size_t in_use;
};
constexpr std::size_t kHeaderOffset = kSlabBytes - kGranule;

// Under process_mutex(). `open` lists the slabs with a free cell, by granules in a cell.
constinit std::array<Slab*, kLargestCell / kGranule + 1> open{};
constinit Slab* spare = nullptr;
constinit std::size_t spare_count = 0;

bool from_slab([[maybe_unused]] std::size_t bytes) {
#ifdef HECACHE_SANITIZE
  return false;  // a sanitizer sees only the system's allocations
#else
  return bytes >= kGranule && bytes <= kLargestCell;
#endif
}

std::size_t granules(std::size_t bytes) { return (bytes + kGranule - 1) / kGranule; }
std::size_t offset_in_slab(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % kSlabBytes;
}
std::byte* base_of(void* address) {
  return static_cast<std::byte*>(address) - offset_in_slab(address);
}
bool is_full(const Slab& slab, std::size_t cell_bytes) {
  return slab.free_cells == nullptr && slab.untouched + cell_bytes > kHeaderOffset;
}

void link(Slab*& head, Slab* slab) {
  slab->previous = nullptr;
  slab->next = head;
  if (head != nullptr) head->previous = slab;
  head = slab;
}

void unlink(Slab*& head, Slab* slab) {
  (slab->previous != nullptr ? slab->previous->next : head) = slab->next;
  if (slab->next != nullptr) slab->next->previous = slab->previous;
}

Slab* map_slab() {
  void* mapping =
      mmap(nullptr, 2 * kSlabBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  // Keeping the upper aligned half lets the kernel merge successive slabs into one mapping.
  const std::size_t before = kSlabBytes - offset_in_slab(mapping);
  std::byte* base = static_cast<std::byte*>(mapping) + before;
  munmap(mapping, before);
  if (before < kSlabBytes) munmap(base + kSlabBytes, kSlabBytes - before);
#ifdef MADV_HUGEPAGE
  madvise(base, kSlabBytes, MADV_HUGEPAGE);
#endif
  return new (base + kHeaderOffset) Slab{};
}

void* take_cell(std::size_t size) {
  const std::size_t cell_bytes = size * kGranule;
  Slab*& head = open[size];

  std::unique_lock lock(process_mutex());
  if (head == nullptr) {
    Slab* fresh = spare;
    if (fresh != nullptr) {
      unlink(spare, fresh);
      --spare_count;
      *fresh = {};
    } else {
      // The kernel clears the page now, which other threads need not wait for.
      lock.unlock();
      fresh = map_slab();
      lock.lock();
    }
    link(head, fresh);
  }
  Slab* slab = head;
  void* cell = slab->free_cells;
  if (cell != nullptr) {
    slab->free_cells = *static_cast<void**>(cell);
  } else {
    cell = base_of(slab) + slab->untouched;
    slab->untouched += cell_bytes;
  }
  ++slab->in_use;
  if (is_full(*slab, cell_bytes)) unlink(head, slab);
  return cell;
}

void return_cell(void* address, std::size_t size) noexcept {
  auto* slab = reinterpret_cast<Slab*>(base_of(address) + kHeaderOffset);
  Slab*& head = open[size];

  std::unique_lock lock(process_mutex());
  if (is_full(*slab, size * kGranule)) link(head, slab);
  *static_cast<void**>(address) = slab->free_cells;
  slab->free_cells = address;
  if (--slab->in_use > 0) return;
  unlink(head, slab);
  if (spare_count < kSpareSlabs) {
    link(spare, slab);
    ++spare_count;
  } else {
    lock.unlock();
    munmap(base_of(slab), kSlabBytes);
  }
}

// The cells that this thread freed last, by size. Scratch space then stays in one processor's cache
// rather than passing between threads.
struct RecentCells {
  std::array<std::array<void*, 3>, kLargestCell / kGranule + 1> cells{};

  RecentCells() = default;
  RecentCells(const RecentCells&) = delete;
  RecentCells& operator=(const RecentCells&) = delete;
  ~RecentCells();
};
thread_local RecentCells recent;
constinit thread_local bool thread_is_ending = false;

RecentCells::~RecentCells() {
  thread_is_ending = true;
  for (std::size_t size = 0; size < cells.size(); ++size) {
    for (void* cell : cells[size]) {
      if (cell != nullptr) return_cell(cell, size);
    }
  }
}

}  // namespace

void* allocate(std::size_t bytes) {
  if (!from_slab(bytes)) return ::operator new(bytes, std::align_val_t{kAlignment});
  if (!thread_is_ending) {
    for (void*& cell : recent.cells[granules(bytes)]) {
      if (cell != nullptr) return std::exchange(cell, nullptr);
    }
  }
  return take_cell(granules(bytes));
}

void release(void* address, std::size_t bytes) noexcept {
  if (!from_slab(bytes)) {
    ::operator delete(address, std::align_val_t{kAlignment});
    return;
  }
  if (!thread_is_ending) {
    // The newest goes first, and the oldest drops out if there is no gap.
    for (void*& cell : recent.cells[granules(bytes)]) {
      std::swap(cell, address);
      if (address == nullptr) return;
    }
  }
  return_cell(address, granules(bytes));
}

void prefer_huge_pages([[maybe_unused]] void* address,
                       [[maybe_unused]] std::size_t bytes) noexcept {
#ifdef MADV_HUGEPAGE
  if (bytes < 2 * kSlabBytes) return;
  // Whole pages around it, since advice on only a part of a mapping would stop it from growing.
  const std::size_t before = offset_in_slab(address) % static_cast<std::size_t>(getpagesize());
  madvise(static_cast<std::byte*>(address) - before, before + bytes, MADV_HUGEPAGE);
#endif
}

void wipe(void* address, std::size_t bytes) noexcept {
  if (bytes == 0) return;
  std::memset(address, 0, bytes);
  __asm__ __volatile__("" : : "r"(address) : "memory");
}

void forget(void* address, std::size_t bytes) noexcept {
  // Only Linux promises that the pages are gone. Elsewhere the same call succeeds as a mere hint.
#ifdef __linux__
  const auto page = static_cast<std::size_t>(getpagesize());
  const bool whole_pages = (reinterpret_cast<std::uintptr_t>(address) | bytes) % page == 0;
  if (whole_pages && madvise(address, bytes, MADV_DONTNEED) == 0) return;
#endif
  wipe(address, bytes);
}

}  // namespace hecache::memory
