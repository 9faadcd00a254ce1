#include "hecache/schemes/bgv/mask_sums.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <stdexcept>
#include <thread>

#include "hecache/schemes/bgv/mask_shifts.hpp"
#include "kernels_fixture.hpp"

namespace hecache::kernels::testing {
namespace {

class MaskSums : public EverySet {
 protected:
  struct Source {
    rlwe::Ciphertext ciphertext;
    std::vector<std::uint32_t> slots;
    std::vector<std::uint32_t> targets;
    std::vector<std::int64_t> weights;
  };
  using Draw = std::function<std::int64_t()>;

  void use_ring(std::size_t size, const std::vector<unsigned>& bits) {
    ring_ = Ring::with_bits(size, bits);
    sources_.clear();
  }

  std::uint32_t below(std::size_t limit) { return static_cast<std::uint32_t>(random_() % limit); }

  Draw up_to(std::int64_t largest) {
    return [this, largest] {
      return std::uniform_int_distribution<std::int64_t>(-largest, largest)(random_);
    };
  }

  // Every other source is seeded.
  Source& new_source(std::int64_t weight = 1) {
    Source& source = sources_.emplace_back();
    source.weights = {weight};
    Seed seed{};
    for (auto& byte : seed) byte = static_cast<Seed::value_type>(below(256));
    source.ciphertext.seed = seed;
    if (sources_.size() % 2 == 0) source.ciphertext.expand_seed(*ring_);
    return source;
  }

  static void add_row(Source& source, std::size_t slot, std::size_t target) {
    source.slots.push_back(static_cast<std::uint32_t>(slot));
    source.targets.push_back(static_cast<std::uint32_t>(target));
  }

  static void draw_weights(Source& source, const Draw& draw) {
    source.weights.resize(source.slots.size());
    std::ranges::generate(source.weights, draw);
  }

  // Slots may repeat, and the first and the last are common.
  Source& scattered(std::size_t rows, std::size_t targets, std::int64_t weight = 1) {
    Source& source = new_source(weight);
    for (std::size_t k = 0; k < rows; ++k) {
      const std::size_t slot =
          below(16) == 0 ? below(2) * (ring_->size() - 1) : below(ring_->size());
      add_row(source, slot, below(targets));
    }
    return source;
  }

  Source& full(const std::function<std::size_t(std::size_t)>& target_of, std::int64_t weight = 1) {
    Source& source = new_source(weight);
    for (std::size_t slot = 0; slot < ring_->size(); ++slot) add_row(source, slot, target_of(slot));
    return source;
  }

  [[nodiscard]] std::vector<bgv::MaskRows> all_rows() const {
    std::vector<bgv::MaskRows> rows;
    rows.reserve(sources_.size());
    for (const Source& each : sources_) {
      rows.push_back({&each.ciphertext, each.slots, each.targets, each.weights});
    }
    return rows;
  }

  // The definition: each cell is c1 times the transform of its w(1/X).
  [[nodiscard]] std::vector<Polynomial> reference(std::size_t count) const {
    const std::size_t size = ring_->size();
    std::vector<Polynomial> sums(count);
    for (const Source& source : sources_) {
      Polynomial expanded;
      const Polynomial& c1 = source.ciphertext.mask(*ring_, expanded);
      std::map<std::uint32_t, std::vector<std::size_t>> cells;
      for (std::size_t k = 0; k < source.slots.size(); ++k) cells[source.targets[k]].push_back(k);
      for (const auto& [target, members] : cells) {
        if (sums[target].empty()) sums[target] = ring_->zero(size);
        for (std::size_t i = 0; i < ring_->limbs(); ++i) {
          Vector w(size);
          for (const std::size_t k : members) {
            const Int128 weight = source.weights[source.weights.size() == 1 ? 0 : k];
            std::uint64_t& entry = w[(size - source.slots[k]) % size];
            entry = mod(entry + (source.slots[k] == 0 ? weight : -weight), ring_->primes()[i]);
          }
          forward(w, ring_->tables(i));
          multiply_add(sums[target].limb(i), c1.limb(i), w, ring_->prime(i));
        }
      }
    }
    return sums;
  }

  static void expect_equal(const std::vector<Polynomial>& sums,
                           const std::vector<Polynomial>& expected) {
    ASSERT_EQ(sums.size(), expected.size());
    for (std::size_t target = 0; target < sums.size(); ++target) {
      ASSERT_EQ(sums[target].bytes(), expected[target].bytes()) << "target " << target;
      for (std::size_t i = 0; i < sums[target].limbs(); ++i) {
        const auto limb = sums[target].limb(i);
        ASSERT_TRUE(
            std::equal(limb.data(), limb.data() + limb.size(), expected[target].limb(i).data()))
            << "target " << target << ", limb " << i;
      }
    }
  }

  // Three threads share the sources if there are as many, and 40 share the targets.
  void expect_sums(std::size_t count) {
    const auto expected = reference(count);
    for (const std::size_t threads : {1U, 3U, 40U}) {
      SCOPED_TRACE(std::to_string(threads) + " threads");
      Job job(threads);
      expect_equal(bgv::sum_masks(*ring_, all_rows(), count, job), expected);
    }
    sources_.clear();
  }

  std::shared_ptr<const Ring> ring_ = Ring::with_bits(2048, std::vector{50U, 45U});
  std::deque<Source> sources_;
};
HECACHE_FOR_EVERY_SET(MaskSums);

TEST_P(MaskSums, OneRowIsItsSourceShifted) {
  const std::size_t size = ring_->size();
  Source& source = new_source(-3);
  source.ciphertext.expand_seed(*ring_);
  add_row(source, 5, 0);
  Job job;
  auto sums = bgv::sum_masks(*ring_, all_rows(), 1, job);
  for (std::size_t i = 0; i < ring_->limbs(); ++i) {
    const auto c1 = source.ciphertext.c1.limb(i);
    inverse(c1, ring_->tables(i));
    inverse(sums[0].limb(i), ring_->tables(i));
    for (std::size_t j = 0; j < size; ++j) {
      const Int128 expected = Int128{c1[(j + 5) % size]} * (j + 5 < size ? -3 : 3);
      ASSERT_EQ(sums[0].limb(i)[j], mod(expected, ring_->primes()[i]));
    }
  }
}

TEST_P(MaskSums, OnlySumsWithNoRowAreEmpty) {
  expect_sums(0);
  new_source();
  expect_sums(3);
  for (int k = 0; k < 6; ++k) scattered(40, 8, 0);
  add_row(new_source(0), 7, 9);
  expect_sums(11);
}

TEST_P(MaskSums, ScatteredGroupsOverSeveralBatches) {
  use_ring(1024, {50, 45});
  // The targets drift, so some sums miss the first batch and some the last.
  for (std::uint32_t k = 0; k < 80; ++k) {
    for (std::uint32_t& target : scattered(150, 8, k % 3 == 0 ? -77 : 1).targets) target += k / 20;
  }
  expect_sums(11);
}

TEST_P(MaskSums, ManySumsUnderAWidePrime) {
  use_ring(1024, {50, 60});
  for (int k = 0; k < 10; ++k) scattered(1000, 100);
  expect_sums(100);
}

TEST_P(MaskSums, WeightsOfEverySize) {
  const auto light = static_cast<std::int64_t>(bgv::MaskShifts::largest_light_weight(*ring_));
  for (const std::int64_t largest : {std::int64_t{1}, light, 2 * light, light << 30, INT64_MAX}) {
    SCOPED_TRACE(largest);
    for (const std::size_t rows : {3U, 30U, 30U, 30U, 30U, 30U, 30U, 900U}) {
      draw_weights(scattered(rows, 8), up_to(largest));
    }
    scattered(30, 8, largest);
    expect_sums(8);
  }
}

TEST_P(MaskSums, ExtremeWeightsOfARepeatedRow) {
  for (const std::size_t rows : {2U, 3U, 50U}) {
    for (const std::size_t slot : {0U, 9U}) {
      Source& source = new_source();
      for (std::size_t k = 0; k < rows; ++k) add_row(source, slot, k / 40);
      draw_weights(source, [k = 0]() mutable { return k++ == 0 ? INT64_MAX : INT64_MIN; });
    }
  }
  scattered(20, 2, INT64_MIN);
  expect_sums(2);
}

// Every coefficient is q - 1 and every copy adds to the same side, which is the most a word gets.
TEST_P(MaskSums, WordsAreReducedBeforeTheyOverflow) {
  for (const unsigned bits : {50U, 57U, 60U}) {
    use_ring(1024, {30, bits});
    const auto light = static_cast<std::int64_t>(bgv::MaskShifts::largest_light_weight(*ring_));
    for (const std::int64_t weight : {std::int64_t{1}, light, -light}) {
      for (int k = 0; k < 8; ++k) {
        Source& source = new_source();
        source.ciphertext.expand_seed(*ring_);
        for (std::size_t i = 0; i < ring_->limbs(); ++i) {
          std::ranges::fill(source.ciphertext.c1.limb(i), ring_->primes()[i] - 1);
          forward(source.ciphertext.c1.limb(i), ring_->tables(i));
        }
        for (std::size_t row = 0; row < 40; ++row) add_row(source, 1, row % 4);
        draw_weights(source, [&] { return weight; });
        if (weight != 1) source.weights[0] = 0;
      }
      expect_sums(4);
    }
  }
}

TEST_P(MaskSums, DenseCellsWithAndWithoutRepeats) {
  full([&](std::size_t) { return below(3); });
  full([&](std::size_t) { return below(3); }, -5);
  for (const std::size_t slot : {0U, 1U}) {
    add_row(full([](std::size_t each) { return each % 2; }), slot, slot);
  }
  scattered(3000, 3);
  expect_sums(3);
}

TEST_P(MaskSums, FullBlocks) {
  for (const std::int64_t weight : {1, 1, 6, -1}) {
    for (const std::size_t target : {2U, 0U}) full([=](std::size_t) { return target; }, weight);
  }
  const auto first = [](std::size_t) { return 0U; };
  std::ranges::shuffle(full(first).slots, random_);
  full(first).slots.back() = 3;
  draw_weights(full(first), up_to(9));
  add_row(full(first), 4, 1);
  expect_sums(3);
}

TEST_P(MaskSums, SortedGroups) {
  for (const std::size_t run : {1U, 2U, 3U, 25U, 700U}) {
    for (std::size_t block = 0; block < 2; ++block) {
      Source& source = new_source();
      const std::size_t rows = std::min(ring_->size(), 10 * run + 1);
      for (std::size_t k = 0; k < rows; ++k) add_row(source, k, (block * rows + k) / run);
    }
    expect_sums(22);
  }
}

TEST_P(MaskSums, SourcesOfOneSlot) {
  for (std::size_t k = 0; k < 12; ++k) {
    Source& source = new_source(k % 4 == 0 ? 1 : up_to(INT64_MAX)());
    for (std::size_t row = 0; row <= k; ++row) add_row(source, 0, below(4));
    if (k % 3 == 0) draw_weights(source, up_to(100));
  }
  expect_sums(4);
}

TEST_P(MaskSums, OneSumOfCopiesAndOfEveryProduct) {
  for (int k = 0; k < 6; ++k) {
    full([&](std::size_t slot) { return slot % 32 == 0 ? below(12) : 0; });
  }
  full([](std::size_t) { return 1U; });
  add_row(new_source(), 77, 1);
  add_row(new_source(), 0, 1);
  expect_sums(12);
}

TEST_P(MaskSums, ASourceWithVeryManyRows) {
  draw_weights(scattered(270'000, 2), up_to(1000));
  expect_sums(2);
}

TEST_P(MaskSums, OtherRings) {
  using Bits = std::vector<unsigned>;
  for (const auto& [size, bits] : {std::pair{1024U, Bits{17}},
                                   {1024U, Bits(32, 27)},
                                   {4096U, Bits{60, 20, 51}},
                                   {32768U, Bits{55}}}) {
    SCOPED_TRACE(size);
    use_ring(size, bits);
    for (const std::int64_t largest : {std::int64_t{2}, std::int64_t{UINT32_MAX}, INT64_MAX}) {
      scattered(12, 4);
      draw_weights(scattered(12, 4), up_to(largest));
    }
    add_row(new_source(), size - 1, 4);
    full([](std::size_t slot) { return slot % 2; });
    full([](std::size_t) { return 3U; });
    expect_sums(5);
  }
}

TEST_P(MaskSums, BatchesEndWhenScratchMemoryRunsOut) {
  for (int k = 0; k < 7; ++k) scattered(5, 6);
  Job job;
  std::vector<Polynomial> sums(6);
  bgv::MaskDealer dealer(0, sums.size());
  bgv::MaskShifts shifts(*ring_, sums, 1, job);
  const auto pieces = bgv::cut_into_pieces(*ring_, all_rows(), sums.size(), job);
  for (const bgv::MaskPiece& piece : pieces) shifts.add(piece, dealer.deal(piece));
  EXPECT_FALSE(std::ranges::all_of(sums, &Polynomial::empty));
  shifts.finish();
  expect_equal(sums, reference(sums.size()));
}

TEST_P(MaskSums, RefusesRowsThatDoNotFit) {
  const auto expect_refusal = [&](const std::function<void(Source&)>& spoil) {
    spoil(scattered(9, 2));
    Job job;
    EXPECT_THROW(bgv::sum_masks(*ring_, all_rows(), 2, job), std::invalid_argument);
    sources_.clear();
  };
  expect_refusal([](Source& source) { source.slots[8] = 2048; });
  expect_refusal([](Source& source) { source.targets[8] = 2; });
  expect_refusal([](Source& source) { source.targets.assign(9, 2); });
  expect_refusal([](Source& source) { source.targets.pop_back(); });
  expect_refusal([](Source& source) { source.weights = {1, 2}; });
  expect_refusal([](Source& source) { source.weights = {}; });
}

TEST_P(MaskSums, TheObserverCanStopIt) {
  scattered(9, 2);
  Job job(1, [](double) { throw std::runtime_error("stop"); });
  // An observer is first called a tenth of a second after its job is made.
  std::this_thread::sleep_for(std::chrono::milliseconds(110));
  EXPECT_THROW(bgv::sum_masks(*ring_, all_rows(), 2, job), std::runtime_error);
}

}  // namespace
}  // namespace hecache::kernels::testing
