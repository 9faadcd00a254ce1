// Checks the arguments of each kernel and hands them to the set in use.
#include "hecache/kernels/kernels.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>

#include "hecache/kernels/dispatch.hpp"
#include "hecache/kernels/mask_product_sum.hpp"

namespace hecache::kernels {
namespace {

// The largest magnitude of a std::int8_t. A product that stays below q needs no reduction, and
// under the default primes, which are just below a power of two, that goes for the plaintext
// modulus.
constexpr std::uint64_t kSmallBound = 128;

void require_length(std::size_t length, std::size_t expected) {
  if (length != expected) {
    throw std::invalid_argument("a kernel was given " + std::to_string(length) +
                                " elements where it needs " + std::to_string(expected));
  }
}

template <class First, class... Rest>
std::size_t common_length(const First& first, const Rest&... rest) {
  (require_length(rest.size(), first.size()), ...);
  return first.size();
}

const StreamKernels& stream() { return current_set().stream; }

// `reduce` multiplies all but the low bits - 1 bits of a word, which under a tiny modulus are too
// many for the narrow arithmetic.
const ProductKernels& reduction_for(const Modulus& q) {
  return 64 - (q.bits() - 1) <= kOperandBits ? products_for(q) : current_set().wide;
}

Factor top_bit(const Modulus& q) { return as_factor(std::uint64_t{1} << (q.bits() - 1), q); }

Factor reduced(std::uint64_t factor, const Modulus& q) { return as_factor(q.reduce(factor), q); }

// Whether a small polynomial times this residue stays within q / 4.
bool is_noise_factor(std::uint64_t residue, const Modulus& q) {
  return residue <= q.value() / (4 * kSmallBound);
}

Ahead as_ahead(Upcoming upcoming, std::size_t size) {
  const auto start = [&](ConstResidues all) { return all.size() == size ? all.data() : nullptr; };
  return {start(upcoming.first), start(upcoming.second)};
}

MaskLookup as_lookup(const Mask& mask, const NttTables& tables, const KernelSet& set) {
  return {mask.bytes(), mask.has_constant(), tables.mask_rows(set), tables.mask_twiddles(set)};
}

}  // namespace

void forward(Residues values, const NttTables& tables, Upcoming upcoming) {
  require_length(values.size(), tables.size());
  const KernelSet& set = current_set();
  const Modulus& q = tables.modulus();
  products_for(q, set).forward(values.data(), values.size(), tables.forward_twiddles(set),
                               as_prime(q), as_ahead(upcoming, values.size()));
}

void inverse(Residues values, const NttTables& tables, Upcoming upcoming) {
  require_length(values.size(), tables.size());
  const KernelSet& set = current_set();
  const Modulus& q = tables.modulus();
  products_for(q, set).inverse(values.data(), values.size(), tables.inverse_twiddles(set),
                               as_prime(q), as_ahead(upcoming, values.size()));
}

void inverse_product(Residues out, ConstResidues a, ConstResidues b, const NttTables& tables) {
  const std::size_t size = common_length(tables, out, a, b);
  const KernelSet& set = current_set();
  const Modulus& q = tables.modulus();
  products_for(q, set).inverse_product(out.data(), a.data(), b.data(), size,
                                       tables.inverse_twiddles(set), as_prime(q));
}

void inverse_noisy_product(Residues out, ConstResidues a, ConstResidues b,
                           std::span<const std::int8_t> e, std::uint64_t factor,
                           const NttTables& tables) {
  const std::size_t size = common_length(tables, out, a, b, e);
  const KernelSet& set = current_set();
  const Modulus& q = tables.modulus();
  const Factor t = reduced(factor, q);
  if (is_noise_factor(t.value, q)) {
    products_for(q, set).inverse_noisy_product(out.data(), a.data(), b.data(), e.data(), t, size,
                                               tables.inverse_twiddles(set), as_prime(q));
  } else {
    inverse_product(out, a, b, tables);
    lift_small_add(out, e, t.value, q);
  }
}

void encrypt_zero(Residues c0, Residues c1, ConstResidues b, ConstResidues a,
                  const ZeroSamples& samples, std::uint64_t factor, const NttTables& tables,
                  Residues scratch) {
  const auto& [u, e0, e1] = samples;
  const std::size_t size = common_length(tables, c0, c1, b, a, u, e0, e1, scratch);
  const KernelSet& set = current_set();
  const Modulus& q = tables.modulus();
  const Factor t = reduced(factor, q);
  if (is_noise_factor(t.value, q)) {
    products_for(q, set).encrypt_zero({c0.data(), c1.data(), scratch.data(), b.data(), a.data(),
                                       u.data(), e0.data(), e1.data(), t},
                                      size, tables.forward_twiddles(set),
                                      tables.inverse_twiddles(set), as_prime(q));
  } else {
    lift_small(scratch, u, 1, q);
    forward(scratch, tables, {c0, c1});
    inverse_noisy_product(c0, b, scratch, e0, t.value, tables);
    lift_small(c1, e1, t.value, q);
    forward(c1, tables);
    multiply_add(c1, a, scratch, q);
  }
}

void add(Residues out, ConstResidues a, ConstResidues b, const Modulus& q) {
  stream().add(out.data(), a.data(), b.data(), common_length(out, a, b), q.value());
}

void add_all(Residues sum, std::span<const ConstResidues> addends, const Modulus& q) {
  while (!addends.empty()) {
    const std::size_t count = std::min(addends.size(), kMostAddends);
    std::array<const std::uint64_t*, kMostAddends> starts{};
    for (std::size_t k = 0; k < count; ++k) {
      require_length(addends[k].size(), sum.size());
      starts[k] = addends[k].data();
    }
    stream().add_several(sum.data(), starts.data(), count, sum.size(), q.value());
    addends = addends.subspan(count);
  }
}

void subtract(Residues out, ConstResidues a, ConstResidues b, const Modulus& q) {
  stream().subtract(out.data(), a.data(), b.data(), common_length(out, a, b), q.value());
}

void multiply(Residues out, ConstResidues a, ConstResidues b, const Modulus& q) {
  products_for(q).multiply(out.data(), a.data(), b.data(), common_length(out, a, b), as_prime(q));
}

void multiply_add(Residues sum, ConstResidues a, ConstResidues b, const Modulus& q) {
  products_for(q).multiply_add(sum.data(), a.data(), b.data(), common_length(sum, a, b),
                               as_prime(q));
}

void multiply_add(Residues sum, ConstResidues a, const Mask& mask, const NttTables& tables,
                  Residues scratch, Upcoming upcoming) {
  const std::size_t size = common_length(tables, mask, sum, a, scratch);
  const KernelSet& set = current_set();
  const Modulus& q = tables.modulus();
  products_for(q, set).multiply_mask_add(sum.data(), a.data(), as_lookup(mask, tables, set),
                                         scratch.data(), size, as_prime(q),
                                         as_ahead(upcoming, size));
}

MaskProductSum::MaskProductSum(const NttTables& tables)
    : tables_(&tables), set_(&current_set()), lazy_(tables.size()) {
  lazy_.wipe();
}

void MaskProductSum::add(ConstResidues a, const Mask& mask, Residues scratch, Upcoming upcoming) {
  const std::size_t size = common_length(lazy_, mask, a, scratch);
  const Modulus& q = tables_->modulus();
  products_for(q, *set_).multiply_mask_add_lazily(lazy_.data(), products_++, a.data(),
                                                  as_lookup(mask, *tables_, *set_), scratch.data(),
                                                  size, as_prime(q), as_ahead(upcoming, size));
}

void MaskProductSum::add_to(Residues sum) const {
  const Modulus& q = tables_->modulus();
  products_for(q, *set_).settle_mask_products(sum.data(), lazy_.data(), common_length(lazy_, sum),
                                              as_prime(q));
}

std::uint64_t sum_selected(ConstResidues values, std::span<const std::uint64_t> bits,
                           const Modulus& q) {
  const std::size_t words = (values.size() + 63) / 64;
  require_length(std::min(bits.size(), words), words);
  const std::size_t groups = values.size() / 64;
  Uint128 sum = stream().sum_selected(values.data(), bits.data(), groups);
  for (std::size_t i = 64 * groups; i < values.size(); ++i) {
    sum += values[i] & sign_mask(bits[groups] << (63 - i % 64));
  }
  return q.reduce(sum);
}

void multiply_add_pairs(Residues first, Residues second, std::span<const PairTerm> terms,
                        const Modulus& q) {
  while (!terms.empty()) {
    const std::size_t count = std::min(terms.size(), kMostAddends);
    std::array<PairStarts, kMostAddends> starts{};
    for (std::size_t k = 0; k < count; ++k) {
      common_length(first, second, terms[k].factor, terms[k].first, terms[k].second);
      starts[k] = {terms[k].factor.data(), terms[k].first.data(), terms[k].second.data()};
    }
    products_for(q).multiply_add_pairs(first.data(), second.data(), starts.data(), count,
                                       first.size(), as_prime(q));
    terms = terms.subspan(count);
  }
}

void half_butterfly(Residues sum, Residues difference, ConstResidues x, ConstResidues y,
                    ConstResidues w, const Modulus& q) {
  products_for(q).half_butterfly(sum.data(), difference.data(), x.data(), y.data(), w.data(),
                                 common_length(sum, difference, x, y, w), as_prime(q));
}

void scale(Residues out, ConstResidues a, std::uint64_t factor, const Modulus& q) {
  products_for(q).scale(out.data(), a.data(), common_length(out, a), reduced(factor, q),
                        as_prime(q));
}

void scale_add(Residues sum, ConstResidues a, std::uint64_t factor, const Modulus& q) {
  products_for(q).scale_add(sum.data(), a.data(), common_length(sum, a), reduced(factor, q),
                            as_prime(q));
}

std::uint64_t dot(ConstResidues a, ConstResidues b, const Modulus& q) {
  const std::size_t count = common_length(a, b);
  const auto kernel = products_for(q).dot;
  const std::size_t run =
      std::min(kLongestDot, std::size_t{1} << std::min(128 - 2 * q.bits(), 63U));
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < count; i += run) {
    sum = q.add(sum, q.reduce(kernel(&a[i], &b[i], std::min(run, count - i))));
  }
  return sum;
}

void lift(Residues out, std::span<const std::int64_t> values, std::uint64_t bound,
          const Modulus& q) {
  const std::size_t count = common_length(out, values);
  if (bound < q.value()) {
    stream().lift(out.data(), values.data(), count, q.value());
  } else {
    reduction_for(q).reduce(out.data(), values.data(), count, top_bit(q), as_prime(q));
  }
}

void lift_add(Residues sum, std::span<const std::int64_t> values, std::uint64_t bound,
              const Modulus& q) {
  const std::size_t count = common_length(sum, values);
  if (bound < q.value()) {
    stream().lift_add(sum.data(), values.data(), count, q.value());
  } else {
    reduction_for(q).reduce_add(sum.data(), values.data(), count, top_bit(q), as_prime(q));
  }
}

void lift_small(Residues out, std::span<const std::int8_t> values, std::uint64_t factor,
                const Modulus& q) {
  const std::size_t count = common_length(out, values);
  if (factor <= (q.value() - 1) / kSmallBound) {
    stream().lift_small(out.data(), values.data(), count, factor, q.value());
  } else {
    products_for(q).scale_small(out.data(), values.data(), count, reduced(factor, q), as_prime(q));
  }
}

void lift_small_add(Residues sum, std::span<const std::int8_t> values, std::uint64_t factor,
                    const Modulus& q) {
  const std::size_t count = common_length(sum, values);
  if (factor <= (q.value() - 1) / kSmallBound) {
    stream().lift_small_add(sum.data(), values.data(), count, factor, q.value());
  } else {
    products_for(q).scale_small_add(sum.data(), values.data(), count, reduced(factor, q),
                                    as_prime(q));
  }
}

void center(std::span<std::int64_t> out, ConstResidues values, const Modulus& q) {
  stream().center(out.data(), values.data(), common_length(out, values), q.value());
}

void random_digits(std::span<std::int64_t> out, ConstResidues values, ConstResidues uniform,
                   std::span<const std::uint64_t> coins, unsigned bits, const Modulus& q) {
  if (bits < 1 || bits > 60) throw std::invalid_argument("a digit must have 1 to 60 bits");
  const std::size_t count = common_length(values, uniform, coins);
  const unsigned digits = (q.bits() + bits - 1) / bits;
  require_length(out.size(), digits * count);
  stream().random_digits(out.data(), values.data(), uniform.data(), coins.data(), count, digits,
                         bits, q.value());
}

void ternary(std::span<std::int8_t> out, std::span<const std::uint64_t> random) {
  require_length(out.size(), 16 * random.size());
  stream().ternary(out.data(), random.data(), random.size());
}

void binomial(std::span<std::int8_t> out, std::span<const std::uint64_t> random) {
  const std::size_t groups = out.size() / 32;
  require_length(out.size(), 32 * groups);
  require_length(random.size(), 21 * groups);
  stream().binomial(out.data(), random.data(), groups);
}

bool truncate(Residues words, const Modulus& q) {
  return stream().truncate(words.data(), words.size(), as_prime(q));
}

void pack(std::span<std::byte> out, ConstResidues values, const Modulus& q) {
  require_length(out.size(), packed_size(values.size(), q.bits()));
  stream().pack(out.data(), values.data(), values.size(), q.bits());
}

bool unpack(Residues out, std::span<const std::byte> bytes, const Modulus& q) {
  require_length(bytes.size(), packed_size(out.size(), q.bits()));
  return stream().unpack(out.data(), bytes.data(), out.size(), as_prime(q));
}

DecimalScan scan_decimals(std::span<const double> values, double factor) {
  return stream().scan_decimals(values.data(), values.size(), factor);
}

void round_scaled(std::span<std::int64_t> out, std::span<const double> values, double factor) {
  stream().round_scaled(out.data(), values.data(), common_length(out, values), factor);
}

}  // namespace hecache::kernels
