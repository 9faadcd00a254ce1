// The kernels that take random words, bytes or doubles.
#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>

#include "kernels_fixture.hpp"

namespace hecache::kernels::testing {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::vector<std::byte> reference_pack(const Vector& values, unsigned bits) {
  std::vector<std::byte> bytes(packed_size(values.size(), bits));
  for (std::size_t i = 0; i < values.size() * bits; ++i) {
    bytes[i / 8] |= static_cast<std::byte>((values[i / bits] >> (i % bits) & 1) << (i % 8));
  }
  return bytes;
}

class KernelConversion : public EverySet {};
HECACHE_FOR_EVERY_SET(KernelConversion);

TEST_P(KernelConversion, SamplesTernary) {
  constexpr std::uint64_t kPatterns = 43'046'721;  // 3^16
  for (const std::size_t count : kLengths) {
    Vector words(count);
    std::vector<std::int8_t> expected(16 * count);
    for (std::size_t i = 0; i < count; ++i) {
      const auto edge =
          static_cast<std::uint64_t>((Uint128{random_() % kPatterns} << 64U) / kPatterns);
      words[i] = random_() % 2 == 0 ? random_() : edge + random_() % 17 - 8;
      auto pattern = static_cast<int>((Uint128{words[i] >> 2U} * kPatterns) >> 62U);
      for (std::size_t digit = 16; digit-- > 0; pattern /= 3) {
        expected[8 * (digit / 8 * count + i) + digit % 8] =
            static_cast<std::int8_t>(pattern % 3 - 1);
      }
    }
    Guarded out(std::vector<std::int8_t>(16 * count, 9), count % 7);
    ternary(out.span(), words);
    EXPECT_TRUE(out.holds(expected)) << count;
  }
}

TEST_P(KernelConversion, SamplesBinomial) {
  for (const std::size_t count : kLengths) {
    // Lengths 1 and 2 give the extremes, -21 and 21.
    Vector words(21 * count, count == 1 ? 0 : ~std::uint64_t{0});
    if (count > 2) std::ranges::generate(words, std::ref(random_));
    const std::size_t run = 8 * count;
    const auto byte = [&](std::size_t at) { return (words[at / 8] >> (at % 8 * 8)) & 0xffU; };
    std::vector<std::int8_t> expected;
    for (std::size_t quarter = 0; quarter < 4; ++quarter) {
      for (std::size_t i = 0; i < run; ++i) {
        int set = std::popcount((byte(20 * run + i) >> (2 * quarter)) & 3U);
        for (std::size_t k = 0; k < 5; ++k) set += std::popcount(byte((5 * quarter + k) * run + i));
        expected.push_back(static_cast<std::int8_t>(set - 21));
      }
    }
    Guarded out(std::vector<std::int8_t>(32 * count, 99), count % 7);
    binomial(out.span(), words);
    EXPECT_TRUE(out.holds(expected)) << count;
  }
}

TEST_P(KernelConversion, Truncates) {
  for (const std::uint64_t value : boundary_moduli()) {
    const Modulus q(value);
    for (const std::size_t count : kLengths) {
      const Vector expected = residues(count, value);
      Vector words = expected;
      for (auto& word : words) word |= random_() << q.bits();
      Guarded buffer(words, count % 8);
      EXPECT_TRUE(truncate(buffer.span(), q));
      EXPECT_TRUE(buffer.holds(expected)) << count << " modulo " << value;
    }
  }
}

TEST_P(KernelConversion, PacksAndUnpacksEveryWidth) {
  for (unsigned bits = 2; bits <= 60; ++bits) {
    const Modulus q(two_to(bits) - 1);
    for (const std::size_t count : kLengths) {
      SCOPED_TRACE(std::to_string(count) + " of " + std::to_string(bits) + " bits");
      const Vector values = residues(count, q.value());
      const std::vector<std::byte> bytes = reference_pack(values, bits);
      Guarded packed(std::vector(bytes.size(), std::byte{0xff}), count % 7);
      pack(packed.span(), values, q);
      ASSERT_TRUE(packed.holds(bytes));
      Guarded unpacked(Vector(count, 1), count % 8);
      ASSERT_TRUE(unpack(unpacked.span(), bytes, q));
      ASSERT_TRUE(unpacked.holds(values));
    }
  }
}

TEST_P(KernelConversion, FindsAValueOutOfRangeAnywhere) {
  for (const std::uint64_t value : boundary_moduli()) {
    const Modulus q(value);
    for (std::size_t position = 0; position < 37; ++position) {
      Vector values(37, value - 1);
      values[position] = position % 2 == 0 ? value : two_to(q.bits()) - 1;
      Vector out(37);
      EXPECT_FALSE(unpack(out, reference_pack(values, q.bits()), q)) << value << " at " << position;
      EXPECT_FALSE(truncate(values, q)) << value << " at " << position;
    }
  }
}

TEST_P(KernelConversion, ScansDecimals) {
  const DecimalScan empty = scan_decimals({}, 100);
  EXPECT_TRUE(empty.exact && !empty.has_nan && empty.largest == 0);

  for (const double factor : {1.0, 100.0, 1e9}) {
    std::vector<double> decimals;
    for (const std::uint64_t x : residues(21, 2001)) {
      decimals.push_back((static_cast<double>(x) - 1000) / factor);
    }
    for (const double odd : {-0.0, 1.15, 0.1 + 0.2, -123456.0, 5e-324, std::nextafter(1.0, 2.0),
                             -(0x1p51 - 1) / factor, kNan, -kNan, kInfinity, -kInfinity}) {
      for (std::size_t position = 0; position < decimals.size(); ++position) {
        std::vector<double> values = decimals;
        values[position] = odd;
        double largest = 0;
        for (const double x : values) largest = std::fmax(largest, std::abs(x));
        const DecimalScan scan = scan_decimals(values, factor);
        ASSERT_EQ(scan.has_nan, std::isnan(odd));
        ASSERT_EQ(scan.largest, largest);
        if (std::isinf(odd)) continue;
        ASSERT_EQ(scan.exact, std::isnan(odd) || std::rint(odd * factor) / factor == odd) << odd;
      }
    }
  }
}

TEST_P(KernelConversion, RoundsHalvesToEven) {
  for (const double factor : {1.0, 100.0, 0x1p-20}) {
    for (const std::size_t count : kLengths) {
      std::vector<double> values;
      std::vector<std::int64_t> expected;
      for (const std::uint64_t x : residues(count, two_to(53) - 7)) {
        const double quarters = static_cast<double>(random_() % 2 == 0 ? x : x % 64) / 4;
        const double value = (random_() % 2 == 0 ? quarters : -quarters) / factor;
        values.push_back(random_() % 8 == 0 ? kNan : value);
        expected.push_back(std::isnan(values.back()) ? 0 : std::llrint(value * factor));
      }
      Guarded out(std::vector<std::int64_t>(count, 1), count % 8);
      round_scaled(out.span(), values, factor);
      EXPECT_TRUE(out.holds(expected)) << count << " by " << factor;
    }
  }
}

}  // namespace
}  // namespace hecache::kernels::testing
