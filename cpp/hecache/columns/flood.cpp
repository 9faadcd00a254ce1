#include "hecache/columns/flood.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <utility>
#include <vector>

#include "hecache/base/errors.hpp"
#include "hecache/columns/factored_sum.hpp"
#include "hecache/columns/fixed_point.hpp"
#include "hecache/schemes/bgv/flooding.hpp"
#include "hecache/schemes/bgv/links.hpp"
#include "hecache/schemes/bgv/mask_batches.hpp"
#include "hecache/schemes/bgv/mask_cells.hpp"
#include "hecache/schemes/bgv/packing.hpp"
#include "hecache/schemes/rlwe/noise.hpp"

namespace hecache {
namespace {

// Decryption parts flood once more. Beyond the statistical bits, this covers 10 parties and 2^15
// values.
constexpr unsigned kBitsLeftForParts = bgv::kStatisticalBits + 20;

[[noreturn]] void throw_no_room_to_flood() {
  throw CapacityError(
      "this key has no room for the noise that hides a query; encrypt under a key from "
      "he.BGV.roomy().keygen()");
}

// Several parts would show partial sums, such as that of the rows' low digits, and no mask that
// cancels between the parts fits beside them.
[[noreturn]] void throw_too_wide_to_flood() {
  throw CapacityError(
      "a hidden query's values must each fit one slot, and these may not; encrypt with decimals= "
      "and a close bound=, or use smaller multipliers or fewer rows in a sum");
}

// The parts of a block, each times its power of two, as one.
std::shared_ptr<const bgv::Factored> in_one_part(const Block& block, const rlwe::Scheme& scheme) {
  const Ring& ring = scheme.ring();
  Buffer<std::uint32_t> numbers(block.count);
  std::iota(numbers.begin(), numbers.end(), 0U);
  const bgv::Sequence rows(std::move(numbers));
  auto out = std::make_shared<bgv::Factored>();
  out->bodies = ring.zero(block.count);
  std::vector<bgv::Link> links;
  for (const auto& [ciphertext, shift] : block.parts) {
    if (shift > kDigitBits) throw_too_wide_to_flood();
    const bgv::Factored& part = *bgv::as_factored(*ciphertext);
    const auto power = static_cast<int>(shift);
    out->bounds = out->bounds + Bounds{std::ldexp(part.bounds.value, power),
                                       std::ldexp(part.bounds.noise, power)};
    links.push_back(
        {part.masks, rows, rows, bgv::Sequence<std::int64_t>::constant(std::int64_t{1} << shift)});
    for (std::size_t i = 0; i < ring.limbs(); ++i) {
      bgv::apply(links.back(), part.bodies.limb(i), out->bodies.limb(i), ring.prime(i));
    }
  }
  if (out->bounds.value > scheme.limits().value) throw_too_wide_to_flood();
  out->masks = std::make_shared<bgv::Masks>(block.count, std::move(links));
  return out;
}

// Checks the rows' bounds, and then finishes ciphertexts that have their masks.
class Flooder {
 public:
  // `added_noise` is that of whatever happens to the masks in between.
  Flooder(const FloodedRows& rows, const rlwe::PublicKey& key, double added_noise, Job& job)
      : key_(key), scheme_(key.scheme()), offsets_(rows.offsets) {
    const unsigned spare = key.parties() > 1 ? kBitsLeftForParts : 0;
    bits_ -= std::min(bits_, spare);
    added_noise += rlwe::public_key_noise(scheme_.slots(), key.parties());
    if (bgv::flooding_bits(added_noise, 1) > bits_) throw_no_room_to_flood();

    add_up(rows.terms, job);
    for (const std::int64_t offset : offsets_) {
      largest_offset_ = std::max(largest_offset_, bgv::weight_magnitude(offset));
    }
    const Bounds bounds = sums().bounds + Bounds{static_cast<double>(largest_offset_), added_noise};
    if (bgv::flooding_bits(bounds.noise, offsets_.size()) > bits_) {
      throw CapacityError(
          "these values hold too much noise for flooding to hide it; hide the query once, as the "
          "last step, and with fewer or narrower values, or encrypt under a key with more primes "
          "than he.BGV.roomy() has");
    }
    if (bounds.value > scheme_.limits().value) throw_too_wide_to_flood();
  }

  [[nodiscard]] const bgv::Masks& masks() const { return *sums().masks; }

  // Takes a ciphertext that lacks only the bodies of the numbers from `first` on.
  [[nodiscard]] std::shared_ptr<const Block> finish(std::unique_ptr<rlwe::Ciphertext> out,
                                                    std::size_t first) const {
    const Ring& ring = scheme_.ring();
    const std::size_t count = out->c0.width();
    if (!key_.encrypt_zero().try_add_to(scheme_, *out)) throw_no_room_to_flood();
    Generator generator;
    const SecretPolynomial noise =
        bgv::sample_flooding(generator, ring, count, bits_, scheme_.error_factor());
    for (std::size_t i = 0; i < ring.limbs(); ++i) {
      const auto body = out->c0.limb(i);
      kernels::add(body, body, sums().bodies.limb(i).subspan(first, count), ring.prime(i));
      kernels::lift_add(body, offsets_.subspan(first, count), largest_offset_, ring.prime(i));
      kernels::add(body, body, noise.limb(i), ring.prime(i));
    }
    // All other noise is under 2^-40 of the flooding, so rounding up covers it.
    out->bounds = {scheme_.limits().value, round_up(bgv::flooding_noise(bits_))};
    out->correlated = true;
    auto block = std::make_shared<Block>();
    block->count = count;
    block->parts.push_back({std::move(out), 0});
    return block;
  }

 private:
  [[nodiscard]] const bgv::Factored& sums() const { return *sums_; }

  void add_up(std::span<const SumTerm> terms, Job& job) {
    const std::size_t count = offsets_.size();
    if (terms.empty() || count == 0) {
      auto zeros = std::make_shared<bgv::Factored>();
      zeros->bodies = scheme_.ring().zero(count);
      zeros->masks = std::make_shared<bgv::Masks>(count, std::vector<bgv::Link>());
      sums_ = std::move(zeros);
      return;
    }
    std::vector<std::int64_t> ids(count);
    std::iota(ids.begin(), ids.end(), 0);
    key_.context().require_same(check_terms(terms, {ids, count}));
    const auto block = factored_sums(terms, {ids, count}, job).blocks().front();
    if (block->parts.size() == 1 && block->parts.front().shift == 0) {
      sums_ = {block, factored_parts(*block).front()};
    } else {
      sums_ = in_one_part(*block, scheme_);
    }
  }

  const rlwe::PublicKey& key_;
  const rlwe::Scheme& scheme_;
  std::span<const std::int64_t> offsets_;
  std::uint64_t largest_offset_ = 0;
  // A width that followed from the rows' noise would show it.
  unsigned bits_ = bgv::widest_flooding(scheme_.limits());
  std::shared_ptr<const bgv::Factored> sums_;
};

}  // namespace

Store flood(const FloodedRows& rows, const bgv::EvaluationKey& key, Job& job) {
  if (key.public_key() == nullptr) throw_no_room_to_flood();
  const Ring& ring = key.scheme().ring();
  const Flooder flooder(rows, *key.public_key(), key.packing_noise(ring.size()), job);

  const std::size_t size = rows.offsets.size();
  const auto count_from = [&](std::size_t first) { return std::min(ring.size(), size - first); };
  const std::size_t most_batches = bgv::packing_batches(ring.size(), job);
  std::vector<std::uint32_t> batch_of(size);
  for (std::size_t i = 0; i < size; ++i) {
    const std::size_t slot = i % ring.size();
    batch_of[i] = static_cast<std::uint32_t>(
        i / ring.size() * most_batches + slot % bgv::packing_batches(count_from(i - slot), job));
  }
  const bgv::MaskBatches batches(ring, flooder.masks(), batch_of, job);

  job.expect(size - (size + ring.size() - 1) / ring.size());
  std::vector<std::shared_ptr<const Block>> blocks;
  for (std::size_t first = 0; first < size; first += ring.size()) {
    const auto masks = [&](std::size_t batch) {
      return batches.work_out(blocks.size() * most_batches + batch, job);
    };
    blocks.push_back(flooder.finish(bgv::pack_masks(count_from(first), masks, key, job), first));
  }
  return {key.context(), std::move(blocks)};
}

Store flood(const FloodedRows& rows, const Key& key, Job& job) {
  const auto* own = dynamic_cast<const rlwe::PublicKey*>(&key);
  if (own == nullptr || own->scheme().tag() != SchemeTag::kBgv) {
    throw std::invalid_argument("only a public key of BGV can hide a query");
  }
  const Ring& ring = own->scheme().ring();
  const Flooder flooder(rows, *own, 0, job);
  std::vector<Polynomial> masks = bgv::work_out(ring, flooder.masks(), job);
  std::vector<std::shared_ptr<const Block>> blocks(masks.size());
  job.expect(blocks.size());
  job.parallel_for(blocks.size(), [&](std::size_t i) {
    auto sum = own->scheme().blank(0);
    sum->c0 = ring.zero(1);
    sum->c1 = masks[i].empty() ? ring.zero(ring.size()) : std::move(masks[i]);
    blocks[i] = flooder.finish(std::move(sum), i);
    job.advance(1);
  });
  return {key.context(), std::move(blocks)};
}

}  // namespace hecache
