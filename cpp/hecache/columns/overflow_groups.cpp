#include "hecache/columns/overflow_groups.hpp"

#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "hecache/base/errors.hpp"

namespace hecache::overflow {
namespace {

// Multiplications in one task: a few milliseconds.
constexpr std::size_t kChunk = 256;

void require(bool condition, const char* problem) {
  if (!condition) throw std::invalid_argument(problem);
}

template <class T>
std::span<T> row(std::span<T> rows, std::size_t width, std::size_t index) {
  return rows.subspan(index * width, width);
}

std::size_t row_count(Bytes in, std::size_t in_width, Bytes out, std::size_t out_width) {
  require(in_width > 0 && in.size() % in_width == 0, "the blocks are not of this key's size");
  const std::size_t count = in.size() / in_width;
  require(out.size() == count * out_width, "the output has the wrong size");
  return count;
}

}  // namespace

std::vector<std::int64_t> place(std::span<const std::uint64_t> values, std::size_t slices,
                                std::uint64_t capacity, std::span<std::int64_t> places) {
  require(slices > 0 && places.size() == values.size(), "each value needs a place");
  std::vector<std::int64_t> starts{0};
  std::vector<std::uint64_t> room(slices, capacity);
  std::vector<std::int64_t> next_block(slices, 0);
  std::size_t slice = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    require(values[i] <= capacity, "a value is larger than a slot");
    std::size_t tried = 0;
    for (; tried < slices && room[slice] < values[i]; ++tried) slice = (slice + 1) % slices;
    if (tried == slices) {
      starts.push_back(std::ranges::max(next_block));
      std::ranges::fill(room, capacity);
      std::ranges::fill(next_block, starts.back());
      slice = 0;
    }
    room[slice] -= values[i];
    places[i] =
        next_block[slice]++ * static_cast<std::int64_t>(slices) + static_cast<std::int64_t>(slice);
    slice = (slice + 1) % slices;
  }
  if (!values.empty()) starts.push_back(std::ranges::max(next_block));
  return starts;
}

// The modulus is not a power of two, so its top bit cannot be used.
std::size_t plaintext_bytes(const paillier::Cryptosystem& system) {
  return (system.plaintext_modulus().bits() - 1) / 8;
}

std::size_t ciphertext_bytes(const paillier::Cryptosystem& system) {
  return (system.ciphertext_modulus().bits() + 7) / 8;
}

void encrypt(const paillier::Cryptosystem& system, Bytes plaintexts, std::size_t width,
             std::span<std::byte> ciphertexts, Job& job) {
  require(width <= plaintext_bytes(system), "a block is wider than a plaintext");
  const std::size_t size = ciphertext_bytes(system);
  const std::size_t count = row_count(plaintexts, width, ciphertexts, size);
  job.expect(count);
  job.parallel_for(count, [&](std::size_t i) {
    system.encrypt(Integer::from_bytes(row(plaintexts, width, i)))
        .to_bytes(row(ciphertexts, size, i));
    job.advance(1);
  });
}

void decrypt(const paillier::Trapdoor& trapdoor, Bytes ciphertexts, std::size_t width,
             std::span<std::byte> plaintexts, Job& job) {
  const std::size_t size = ciphertext_bytes(*trapdoor.system());
  const std::size_t count = row_count(ciphertexts, size, plaintexts, width);
  job.expect(count);
  job.parallel_for(count, [&](std::size_t i) {
    const Integer plaintext = trapdoor.decrypt(Integer::from_bytes(row(ciphertexts, size, i)));
    if (plaintext.bits() > 8 * width) {
      throw CorruptDataError("a block decrypts to more than its slots hold; get an undamaged copy");
    }
    plaintext.to_bytes(row(plaintexts, width, i));
    job.advance(1);
  });
}

void multiply_subsets(const paillier::Cryptosystem& system, Bytes blocks,
                      std::span<const std::int64_t> members, std::span<const std::int64_t> starts,
                      std::span<std::byte> products, Job& job) {
  const std::size_t size = ciphertext_bytes(system);
  const auto is_block = [&](std::int64_t block) {
    return block >= 0 && std::cmp_less(block, blocks.size() / size);
  };
  require(std::ranges::all_of(members, is_block), "there is no such block");
  require(!starts.empty() && starts.front() == 0 && std::ranges::is_sorted(starts) &&
              std::cmp_equal(starts.back(), members.size()) &&
              products.size() == (starts.size() - 1) * size,
          "the subsets do not cover the members");

  struct Task {
    std::size_t product;
    std::span<const std::int64_t> members;
  };
  std::vector<Task> tasks;
  std::vector<Integer> totals(starts.size() - 1, Integer(1));
  for (std::size_t i = 0; i < totals.size(); ++i) {
    const auto end = static_cast<std::size_t>(starts[i + 1]);
    for (auto first = static_cast<std::size_t>(starts[i]); first < end; first += kChunk) {
      tasks.push_back({i, members.subspan(first, std::min(kChunk, end - first))});
    }
  }

  std::mutex mutex;
  job.expect(members.size());
  job.parallel_for(tasks.size(), [&](std::size_t i) {
    Integer product = 1;
    for (const std::int64_t block : tasks[i].members) {
      const Bytes bytes = row(blocks, size, static_cast<std::size_t>(block));
      product = system.multiply(product, Integer::from_bytes(bytes));
    }
    job.advance(tasks[i].members.size());
    const std::scoped_lock lock(mutex);
    Integer& total = totals[tasks[i].product];
    total = system.multiply(total, product);
  });
  for (std::size_t i = 0; i < totals.size(); ++i) totals[i].to_bytes(row(products, size, i));
}

}  // namespace hecache::overflow
