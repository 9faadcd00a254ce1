#include "hecache/columns/decrypt.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <vector>

#include "hecache/base/buffer.hpp"
#include "hecache/columns/fixed_point.hpp"
#include "hecache/kernels/modulus.hpp"
#include "hecache/schemes/bgv/factored_decryption.hpp"
#include "hecache/schemes/openfhe/ciphertext.hpp"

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

// Adds the slots of a part to the planes of its block, as balanced digits. plane(k) gives plane k.
void add_integers(std::span<const std::int64_t> slots, unsigned shift, const auto& plane) {
  for (std::size_t slot = 0; slot < slots.size(); ++slot) {
    Int128 rest = Int128{slots[slot]} << (shift % kDigitBits);
    for (std::size_t k = 0; k < kSpread; ++k) {
      const std::int64_t digit = static_cast<std::int32_t>(rest);
      plane(shift / kDigitBits + k)[slot] += digit;
      rest = (rest - digit) >> kDigitBits;
    }
  }
}

// Where a part's steps lie in the planes, on a scheme that is not exact.
struct Placement {
  std::size_t first;  // plane
  std::size_t end;
  unsigned offset;  // within the first plane
};

Placement place(const Scheme& scheme, const Part& part, unsigned fraction) {
  const Grid grid = scheme.grid(*part.ciphertext);
  const auto low = static_cast<unsigned>(static_cast<int>(part.shift + fraction) + grid.exponent);
  const int top = std::ilogb(std::max(grid.largest, std::ldexp(1.0, grid.exponent)));
  // Steps fit an Int128 whatever the bounds say.
  const auto bits = static_cast<unsigned>(std::min(top - grid.exponent, 126) + 1);
  return {low / kDigitBits, (low + bits) / kDigitBits + 1, low % kDigitBits};
}

// As add_integers.
void add_steps(const SecretKey& key, const Part& part, std::size_t count, const Placement& at,
               const auto& plane) {
  SecretBuffer<Int128> steps(count);
  key.decrypt(*part.ciphertext, steps.span());
  unsigned offset = at.offset;
  for (std::size_t k = at.first; k < at.end; ++k, offset = 0) {
    const std::span<std::int64_t> out = plane(k);
    const bool last = k + 1 == at.end;
    for (std::size_t slot = 0; slot < count; ++slot) {
      const auto word = static_cast<std::int64_t>(steps[slot]) << offset;
      const std::int64_t digit = last ? word : static_cast<std::int32_t>(word);
      out[slot] += digit;
      steps[slot] = (steps[slot] - (digit >> offset)) >> (kDigitBits - offset);
    }
  }
}

}  // namespace

unsigned fraction_bits(const Store& store) {
  int bits = 0;
  if (store.scheme().is_exact()) return 0;
  for (const auto& block : store.blocks()) {
    for (const auto& [ciphertext, shift] : block->parts) {
      bits = std::max(bits, -store.scheme().grid(*ciphertext).exponent - static_cast<int>(shift));
    }
  }
  return static_cast<unsigned>(bits);
}

BlockBounds bounds_of(const Scheme& scheme, const Block& block) {
  BlockBounds total;
  for (const auto& [ciphertext, shift] : block.parts) {
    const auto power = static_cast<int>(shift);
    total.error = round_up(total.error + std::ldexp(ciphertext->bounds.error, power));
    total.largest = round_up(total.largest + std::ldexp(scheme.grid(*ciphertext).largest, power));
  }
  return total;
}

std::uint64_t divisor_of(const Block& block) {
  if (block.parts.empty()) return 1;
  const auto* slots = dynamic_cast<const openfhe::Ciphertext*>(block.parts[0].ciphertext.get());
  return slots == nullptr ? 1 : std::max<std::uint64_t>(slots->divisor, 1);
}

std::size_t plane_count(const Store& store) {
  std::size_t count = 1;
  if (!store.scheme().is_exact()) {
    const unsigned fraction = fraction_bits(store);
    for (const auto& block : store.blocks()) {
      for (const Part& part : block->parts) {
        count = std::max(count, place(store.scheme(), part, fraction).end);
      }
    }
    return count;
  }
  for (const auto& block : store.blocks()) {
    const std::size_t spread = is_aligned(*block) ? 1 : kSpread;
    for (const Part& part : block->parts) count = std::max(count, part.shift / kDigitBits + spread);
  }
  return count;
}

void decrypt_planes(const SecretKey& key, const Store& store, std::span<std::int64_t> planes,
                    Job& job) {
  key.context().require_same(store.context());
  const bool exact = store.scheme().is_exact();
  const unsigned fraction = fraction_bits(store);
  // Factored blocks come first, since they may share masks, and each uses all the threads.
  std::vector<const bgv::Factored*> factored;
  std::vector<std::size_t> firsts;  // of each block's parts among those
  for (const auto& block : store.blocks()) {
    firsts.push_back(factored.size());
    std::ranges::copy(factored_parts(*block), std::back_inserter(factored));
  }
  std::vector<Buffer<std::int64_t>> opened;
  if (!factored.empty()) opened = bgv::decrypt(key, factored, job);

  job.expect(store.blocks().size());
  job.parallel_for(store.blocks().size(), [&](std::size_t i) {
    const Block& block = *store.blocks()[i];
    const auto plane = [&](std::size_t k) {
      return planes.subspan(k * store.size() + static_cast<std::size_t>(store.start(i)),
                            block.count);
    };
    const auto decrypt_part = [&](std::size_t k, std::span<std::int64_t> out) {
      if (is_factored(block)) {
        std::ranges::copy(opened[firsts[i] + k], out.begin());
      } else {
        key.decrypt(*block.parts[k].ciphertext, out);
      }
    };
    const std::size_t direct = exact && is_aligned(block) ? block.parts.size() : 0;
    for (std::size_t k = 0; k < direct; ++k) decrypt_part(k, plane(k));
    for (std::size_t k = direct; k < planes.size() / store.size(); ++k) {
      std::ranges::fill(plane(k), 0);
    }

    for (std::size_t k = direct; k < block.parts.size(); ++k) {
      const Part& part = block.parts[k];
      if (exact) {
        Buffer<std::int64_t> slots(block.count);
        decrypt_part(k, slots);
        add_integers(slots, part.shift, plane);
      } else {
        add_steps(key, part, block.count, place(store.scheme(), part, fraction), plane);
      }
      job.advance(0);
    }
    job.advance(1);
  });
}

}  // namespace hecache
