#include "hecache/columns/decrypt.hpp"

#include <algorithm>
#include <vector>

#include "hecache/base/buffer.hpp"
#include "hecache/columns/fixed_point.hpp"
#include "hecache/kernels/modulus.hpp"

namespace hecache {
namespace {

// A slot is below 2^61, so shifted by less than a digit it spreads over three.
constexpr std::size_t kSpread = 3;

// Whether part k is digit k, as in a fresh block, so that each decrypts straight into a plane.
bool is_aligned(const Block& block) {
  for (std::size_t k = 0; k < block.parts.size(); ++k) {
    if (block.parts[k].shift != k * kDigitBits) return false;
  }
  return true;
}

}  // namespace

std::size_t plane_count(const Store& store) {
  std::size_t count = 1;
  for (const auto& block : store.blocks()) {
    const std::size_t spread = is_aligned(*block) ? 1 : kSpread;
    for (const Part& part : block->parts) count = std::max(count, part.shift / kDigitBits + spread);
  }
  return count;
}

void decrypt_planes(const SecretKey& key, const Store& store, std::span<std::int64_t> planes,
                    Job& job) {
  key.context().require_same(store.context());
  job.expect(store.blocks().size());
  job.parallel_for(store.blocks().size(), [&](std::size_t i) {
    const Block& block = *store.blocks()[i];
    const auto plane = [&](std::size_t k) {
      return planes.subspan(k * store.size() + static_cast<std::size_t>(store.start(i)),
                            block.count);
    };
    const std::size_t direct = is_aligned(block) ? block.parts.size() : 0;
    for (std::size_t k = 0; k < direct; ++k) key.decrypt(*block.parts[k].ciphertext, plane(k));
    for (std::size_t k = direct; k < planes.size() / store.size(); ++k) {
      std::ranges::fill(plane(k), 0);
    }

    for (const Part& part : std::span(block.parts).subspan(direct)) {
      Buffer<std::int64_t> slots(block.count);
      key.decrypt(*part.ciphertext, slots.span());
      for (std::size_t slot = 0; slot < block.count; ++slot) {
        Int128 rest = Int128{slots[slot]} << (part.shift % kDigitBits);
        for (std::size_t k = 0; k < kSpread; ++k) {
          const std::int64_t digit = static_cast<std::int32_t>(rest);
          plane(part.shift / kDigitBits + k)[slot] += digit;
          rest = (rest - digit) >> kDigitBits;
        }
      }
      job.advance(0);
    }
    job.advance(1);
  });
}

}  // namespace hecache
