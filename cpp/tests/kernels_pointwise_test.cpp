#include <functional>
#include <utility>

#include "kernels_fixture.hpp"

namespace hecache::kernels::testing {
namespace {

class KernelPointwise : public EverySet {
 protected:
  static void for_each_case(const std::function<void(const Modulus&, std::size_t)>& check) {
    for (const std::uint64_t q : boundary_moduli()) {
      for (const std::size_t count : kLengths) {
        SCOPED_TRACE(std::to_string(count) + " modulo " + std::to_string(q));
        check(Modulus(q), count);
        if (HasFailure()) return;
      }
    }
  }

  // reference(i, old) is what element i of the output should be congruent to.
  void expect_output(const Modulus& q, const Vector& old,
                     const std::function<void(Residues)>& kernel,
                     const std::function<Int128(std::size_t, Int128)>& reference) {
    Vector expected(old.size());
    for (std::size_t i = 0; i < old.size(); ++i) expected[i] = mod(reference(i, old[i]), q.value());
    Guarded out(old, random_() % 8);
    kernel(out.span());
    EXPECT_TRUE(out.holds(expected));
  }

  // Tries an output of its own, and one that is either input or both.
  void expect_binary(void (*kernel)(Residues, ConstResidues, ConstResidues, const Modulus&),
                     Int128 (*reference)(Int128 old, Int128 a, Int128 b)) {
    for_each_case([&](const Modulus& q, std::size_t count) {
      const Vector old = residues(count, q.value());
      Guarded a_buffer(residues(count, q.value()), count % 3);
      Guarded b_buffer(residues(count, q.value()), count % 7);
      const ConstResidues a = a_buffer.span();
      const ConstResidues b = b_buffer.span();
      for (const int aliased : {0, 1, 2, 3}) {
        const bool is_a = (aliased & 1) != 0;
        const bool is_b = (aliased & 2) != 0;
        expect_output(
            q, old, [&](Residues out) { kernel(out, is_a ? out : a, is_b ? out : b, q); },
            [&](std::size_t i, Int128 x) {
              return reference(x, is_a ? x : a[i], is_b ? x : b[i]);
            });
      }
    });
  }

  Vector factors(const Modulus& q) {
    return {0, 1, q.value() / 2, q.value() - 1, random_() % q.value(), UINT64_MAX};
  }
};
HECACHE_FOR_EVERY_SET(KernelPointwise);

TEST_P(KernelPointwise, AddsAnyNumberAtOnce) {
  for_each_case([&](const Modulus& q, std::size_t count) {
    std::vector<Vector> addends;
    for (; addends.size() < 14; addends.push_back(residues(count, q.value()))) {
      const std::vector<ConstResidues> spans(addends.begin(), addends.end());
      expect_output(
          q, residues(count, q.value()), [&](Residues sum) { add_all(sum, spans, q); },
          [&](std::size_t i, Int128 total) {
            for (const Vector& addend : addends) total += addend[i];
            return total;
          });
    }
  });
}

TEST_P(KernelPointwise, Adds) {
  expect_binary(add, [](Int128, Int128 a, Int128 b) { return a + b; });
}

TEST_P(KernelPointwise, Subtracts) {
  expect_binary(subtract, [](Int128, Int128 a, Int128 b) { return a - b; });
}

TEST_P(KernelPointwise, Multiplies) {
  expect_binary(multiply, [](Int128, Int128 a, Int128 b) { return a * b; });
  expect_binary(multiply_add, [](Int128 old, Int128 a, Int128 b) { return old + a * b; });
}

// A quotient's error depends on where the modulus lies between two powers of two.
TEST_P(KernelPointwise, MultipliesLargeResiduesAtEveryWidth) {
  for (unsigned bits = 2; bits <= 60; ++bits) {
    for (int trial = 0; trial < 8; ++trial) {
      const Modulus q(random_() >> (64 - bits) | two_to(bits - 1) | 1);
      Vector a(512);
      Vector b(512);
      for (auto& x : a) x = q.value() - 1 - random_() % (q.value() / 8 + 1);
      for (auto& x : b) x = q.value() - 1 - random_() % (q.value() / 8 + 1);
      expect_output(
          q, a, [&](Residues out) { multiply(out, a, b, q); },
          [&](std::size_t i, Int128) { return Int128{a[i]} * b[i]; });
    }
  }
}

TEST_P(KernelPointwise, Scales) {
  for_each_case([&](const Modulus& q, std::size_t count) {
    const Vector old = residues(count, q.value());
    const Vector a = residues(count, q.value());
    for (const std::uint64_t factor : factors(q)) {
      expect_output(
          q, old, [&](Residues out) { scale(out, out, factor, q); },
          [&](std::size_t, Int128 x) { return x * factor; });
      expect_output(
          q, old, [&](Residues out) { scale_add(out, a, factor, q); },
          [&](std::size_t i, Int128 x) { return x + Int128{a[i]} * factor; });
    }
  });
}

TEST_P(KernelPointwise, TakesDotProducts) {
  for_each_case([&](const Modulus& q, std::size_t count) {
    const Vector a = residues(count, q.value());
    const Vector b = residues(count, q.value());
    std::uint64_t sum = 0;
    for (std::size_t i = 0; i < count; ++i) sum = mod(sum + Int128{a[i]} * b[i], q.value());
    EXPECT_EQ(dot(a, b, q), sum);
  });
}

TEST_P(KernelPointwise, DoesNotOverflowALongDotProduct) {
  constexpr std::size_t kCount = 100003;
  for (const std::uint64_t q : boundary_moduli()) {
    // The largest product, and one whose low 52 bits are all set.
    for (const auto& [a, b] :
         {std::pair{q - 1, q - 1}, std::pair{(two_to(26) - 1) % q, (two_to(26) + 1) % q}}) {
      EXPECT_EQ(dot(Vector(kCount, a), Vector(kCount, b), Modulus(q)),
                mod(Int128{mod(Int128{a} * b, q)} * kCount, q));
    }
  }
}

TEST_P(KernelPointwise, LiftsSignedWords) {
  for_each_case([&](const Modulus& q, std::size_t count) {
    const Vector old = residues(count, q.value());
    for (const std::uint64_t bound : Vector{1, q.value() - 1, q.value(), two_to(52), INT64_MAX}) {
      std::vector<std::int64_t> values;
      for (const std::uint64_t x : residues(count, 2 * bound + 1)) {
        values.push_back(static_cast<std::int64_t>(x - bound));
      }
      expect_output(
          q, old, [&](Residues out) { lift(out, values, bound, q); },
          [&](std::size_t i, Int128) { return values[i]; });
      expect_output(
          q, old, [&](Residues out) { lift_add(out, values, bound, q); },
          [&](std::size_t i, Int128 x) { return x + values[i]; });
    }
  });
}

TEST_P(KernelPointwise, LiftsSignedBytes) {
  for_each_case([&](const Modulus& q, std::size_t count) {
    const Vector old = residues(count, q.value());
    std::vector<std::int8_t> values(count);
    for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<std::int8_t>(127 + i);
    // Up to the first of these, products need no reduction.
    Vector all{(q.value() - 1) / 128, (q.value() - 1) / 128 + 1};
    for (const std::uint64_t factor : factors(q)) all.push_back(factor);
    for (const std::uint64_t factor : all) {
      expect_output(
          q, old, [&](Residues out) { lift_small(out, values, factor, q); },
          [&](std::size_t i, Int128) { return Int128{values[i]} * factor; });
      expect_output(
          q, old, [&](Residues out) { lift_small_add(out, values, factor, q); },
          [&](std::size_t i, Int128 x) { return x + Int128{values[i]} * factor; });
    }
  });
}

TEST_P(KernelPointwise, Centers) {
  for_each_case([&](const Modulus& q, std::size_t count) {
    const Vector values = residues(count, q.value());
    std::vector<std::int64_t> expected;
    for (const std::uint64_t x : values) {
      expected.push_back(static_cast<std::int64_t>(2 * x < q.value() ? x : x - q.value()));
    }
    Guarded out(std::vector<std::int64_t>(count), count % 8);
    center(out.span(), values, q);
    EXPECT_TRUE(out.holds(expected));
  });
}

}  // namespace
}  // namespace hecache::kernels::testing
