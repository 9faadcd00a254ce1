// The stored form of a BGV ciphertext. docs/formats/index.md specifies it.
#include <algorithm>
#include <vector>

#include "hecache/schemes/bgv/bgv.hpp"

namespace hecache::bgv {
namespace {

// The first byte is the form of c1, plus these.
constexpr unsigned kHasDropped = 4;
constexpr unsigned kIsCorrelated = 8;

// A few dropped slots are listed, and more make a bitmap.
bool are_listed(std::size_t dropped, std::size_t count) { return 16 * dropped <= count; }

void write_dropped(Writer& writer, const std::vector<bool>& dropped, std::size_t kept) {
  writer.put<std::uint16_t>(static_cast<std::uint16_t>(kept));
  if (are_listed(dropped.size() - kept, dropped.size())) {
    for (std::size_t slot = 0; slot < dropped.size(); ++slot) {
      if (dropped[slot]) writer.put<std::uint16_t>(static_cast<std::uint16_t>(slot));
    }
    return;
  }
  const auto bitmap = writer.reserve((dropped.size() + 7) / 8);
  std::ranges::fill(bitmap, std::byte{0});
  for (std::size_t slot = 0; !bitmap.empty() && slot < dropped.size(); ++slot) {
    bitmap[slot / 8] |= static_cast<std::byte>(dropped[slot] ? 1 : 0) << (slot % 8);
  }
}

// Returns how many slots are kept.
std::size_t read_dropped(Reader& reader, std::vector<bool>& dropped, std::size_t count) {
  const std::size_t kept = reader.get<std::uint16_t>();
  require_valid(kept >= 1 && kept < count, "a ciphertext keeps none of its slots, or drops none");
  dropped.resize(count);
  std::size_t found = 0;
  if (are_listed(count - kept, count)) {
    for (std::size_t next = 0; found < count - kept; ++found) {
      const std::size_t slot = reader.get<std::uint16_t>();
      require_valid(next <= slot && slot < count, "the dropped slots are out of order or range");
      dropped[slot] = true;
      next = slot + 1;
    }
    return kept;
  }
  const Bytes bitmap = reader.bytes((count + 7) / 8);
  for (std::size_t slot = 0; slot < count; ++slot) {
    const auto bit = std::to_integer<std::size_t>(bitmap[slot / 8] >> (slot % 8)) & 1U;
    dropped[slot] = bit != 0;
    found += bit;
  }
  require_valid(found == count - kept, "the dropped slots are miscounted");
  require_valid(count % 8 == 0 || (bitmap.back() >> (count % 8)) == std::byte{0},
                "padding is not zero");
  return kept;
}

std::vector<std::uint32_t> kept_slots(const std::vector<bool>& dropped) {
  std::vector<std::uint32_t> slots(dropped.size());
  std::size_t kept = 0;
  for (std::uint32_t slot = 0; slot < dropped.size(); ++slot) {
    slots[kept] = slot;
    kept += dropped[slot] ? 0U : 1U;
  }
  slots.resize(kept);
  return slots;
}

}  // namespace

bool is_plain(const rlwe::Ciphertext& ciphertext) {
  return ciphertext.seeds.empty() && ciphertext.dropped.empty() && !ciphertext.correlated;
}

void Scheme::write_ciphertext(Writer& writer, const Ciphertext& any, std::size_t count) const {
  const rlwe::Ciphertext& own = rlwe::cast(any);
  writer.put<std::uint8_t>(static_cast<std::uint8_t>(rlwe::form_of_mask(own) |
                                                     (own.dropped.empty() ? 0 : kHasDropped) |
                                                     (own.correlated ? kIsCorrelated : 0)));
  if (own.dropped.empty()) {
    ring().write_polynomial(writer, own.c0, count);
  } else {
    const std::vector<std::uint32_t> slots = kept_slots(own.dropped);
    write_dropped(writer, own.dropped, slots.size());
    Polynomial bodies(ring().limbs(), slots.size());
    for (std::size_t i = 0; i < ring().limbs(); ++i) {
      const auto limb = own.c0.limb(i);
      std::ranges::transform(slots, bodies.limb(i).begin(), [&](auto slot) { return limb[slot]; });
    }
    ring().write_polynomial(writer, bodies, slots.size());
  }
  write_mask(writer, own);
}

std::unique_ptr<Ciphertext> Scheme::read_ciphertext(Reader& reader, std::size_t count) const {
  auto out = blank(0);
  const unsigned form = reader.get<std::uint8_t>();
  out->correlated = (form & kIsCorrelated) != 0;
  if ((form & kHasDropped) == 0) {
    out->c0 = ring().read_polynomial(reader, count);
  } else {
    const Polynomial bodies =
        ring().read_polynomial(reader, read_dropped(reader, out->dropped, count));
    const std::vector<std::uint32_t> slots = kept_slots(out->dropped);
    out->c0 = ring().zero(count);
    for (std::size_t i = 0; i < ring().limbs(); ++i) {
      const auto limb = out->c0.limb(i);
      for (std::size_t k = 0; k < slots.size(); ++k) limb[slots[k]] = bodies.limb(i)[k];
    }
  }
  read_mask(reader, *out, static_cast<std::uint8_t>(form & ~(kHasDropped | kIsCorrelated)));
  return out;
}

}  // namespace hecache::bgv
