#include "hecache/columns/encrypt.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include "hecache/base/buffer.hpp"
#include "hecache/columns/fixed_point.hpp"
#include "hecache/kernels/kernels.hpp"
#include "hecache/schemes/bgv/flooding.hpp"
#include "hecache/schemes/openfhe/ciphertext.hpp"

namespace hecache {
namespace {

using Integers = std::span<const std::int64_t>;

// Calls fill(block, first) for each block of `size` numbers, with its count already set.
Store build(const Encrypter& encrypter, std::size_t size, Packing packing, Job& job,
            const auto& fill) {
  const std::size_t per_block = packing.packed ? encrypter.slots() : 1;
  std::vector<std::shared_ptr<const Block>> blocks((size + per_block - 1) / per_block);
  job.expect(blocks.size());
  job.parallel_for(blocks.size(), [&](std::size_t i) {
    auto block = std::make_shared<Block>();
    block->count = std::min(per_block, size - i * per_block);
    fill(*block, i * per_block);
    blocks[i] = std::move(block);
    job.advance(1);
  });
  return {encrypter.context(), std::move(blocks)};
}

void append_digit(Block& block, const Encrypter& encrypter, Integers digit,
                  double bound = kDigitBound) {
  const auto shift = static_cast<unsigned>(kDigitBits * block.parts.size());
  block.parts.push_back({encrypter.encrypt({digit, bound}), shift});
}

// A hidden query must fit both digits of a number into one slot, which takes a tight bound on the
// upper one. Nothing else needs that, so other keys do not show it.
double bound_of_top_digit(const Encrypter& encrypter, Packing packing) {
  const bool is_narrow = packing.declared_bits >= kDigitBits && packing.declared_bits < 63;
  if (packing.digits != 2 || !is_narrow || !bgv::can_flood(*encrypter.context().scheme)) {
    return kDigitBound;
  }
  return std::ldexp(1.0, static_cast<int>(packing.declared_bits - kDigitBits));
}

void append_integers(Block& block, const Encrypter& encrypter, Integers values, Packing packing) {
  std::size_t digits = packing.digits;
  Buffer<std::int64_t> digit(digits > 1 ? values.size() : 0);
  Buffer<std::int64_t> rest(digit.size());
  for (; digits > 1; --digits) {
    split_digit(digit, rest, values);
    append_digit(block, encrypter, digit);
    values = rest;
  }
  append_digit(block, encrypter, values, bound_of_top_digit(encrypter, packing));
}

void check(Packing packing) {
  if (packing.digits == 0 || packing.digits > Block::kMaxShift / kDigitBits) {
    throw std::invalid_argument("the number of digits is out of range");
  }
}

}  // namespace

Store encrypt_digits(const Encrypter& encrypter, Integers planes, Packing packing, Job& job) {
  check(packing);
  const std::size_t size = planes.size() / packing.digits;
  return build(encrypter, size, packing, job, [&](Block& block, std::size_t first) {
    for (std::size_t i = 0; i < packing.digits; ++i) {
      append_digit(block, encrypter, planes.subspan(i * size + first, block.count));
    }
  });
}

Store encrypt_integers(const Encrypter& encrypter, Integers values, Packing packing, Job& job) {
  check(packing);
  return build(encrypter, values.size(), packing, job, [&](Block& block, std::size_t first) {
    append_integers(block, encrypter, values.subspan(first, block.count), packing);
  });
}

Store encrypt_decimals(const Encrypter& encrypter, std::span<const double> values,
                       unsigned decimals, Packing packing, Job& job) {
  check(packing);
  const double factor = power_of_ten(decimals);
  return build(encrypter, values.size(), packing, job, [&](Block& block, std::size_t first) {
    Buffer<std::int64_t> scaled(block.count);
    kernels::round_scaled(scaled, values.subspan(first, block.count), factor);
    append_integers(block, encrypter, scaled, packing);
  });
}

Store encrypt_reals(const Encrypter& encrypter, const Reals& reals, bool packed, Job& job) {
  const Scheme& scheme = *encrypter.context().scheme;
  if (scheme.is_exact()) throw std::invalid_argument("an exact scheme cannot encrypt reals");
  const std::size_t size = reals.lowest.size();
  const Packing packing{size == 0 ? 1 : reals.planes.size() / size + 1, packed};
  check(packing);
  for (const auto extra : {reals.remainders, reals.errors}) {
    if (!extra.empty() && extra.size() != size) throw std::invalid_argument("the lengths differ");
  }
  return build(encrypter, size, packing, job, [&](Block& block, std::size_t first) {
    auto lowest = encrypter.encrypt({reals.lowest.subspan(first, block.count), kDigitBound});
    if (!reals.remainders.empty()) {
      scheme.add_plain(*lowest,
                       {reals.remainders.subspan(first, block.count), Reals::kRemainderBound});
    }
    if (!reals.errors.empty()) {
      const double inherited = std::ranges::max(reals.errors.subspan(first, block.count));
      lowest->bounds.error = round_up(lowest->bounds.error + inherited);
    }
    block.parts.push_back({std::move(lowest), 0});
    for (std::size_t i = 0; i + 1 < packing.digits; ++i) {
      append_digit(block, encrypter, reals.planes.subspan(i * size + first, block.count));
    }
  });
}

Store encrypt_slots(const Encrypter& encrypter, const Slots& slots, bool packed, Job& job) {
  const Message& values = slots.values;
  return build(encrypter, values.size(), {1, packed}, job, [&](Block& block, std::size_t first) {
    const auto piece = [&](auto all) {
      return Message{all.subspan(first, block.count), values.bound};
    };
    auto ciphertext = encrypter.encrypt(std::visit(piece, values.values));
    double& error = ciphertext->bounds.error;
    error = std::min(round_up(error + slots.error), openfhe::Ciphertext::kUnknownError);
    if (slots.divisor != 0) openfhe::cast(*ciphertext).make_exact(slots.divisor);
    block.parts.push_back({std::move(ciphertext), 0});
  });
}

}  // namespace hecache
