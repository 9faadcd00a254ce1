#include "hecache/ring/ring.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <mutex>
#include <stdexcept>
#include <string>

#include "hecache/base/fork.hpp"
#include "hecache/kernels/kernels.hpp"
#include "hecache/random/samplers.hpp"

namespace hecache {
namespace {

// At the largest ring, in the most lenient of the security tables. Smaller rings get their share.
constexpr double kMaxModulusBits = 881;

void check_shape(std::size_t size, std::size_t limbs) {
  if (!std::has_single_bit(size) || size < Ring::kMinSize || size > Ring::kMaxSize) {
    throw std::invalid_argument("the ring size must be a power of two from 1024 to 32768, not " +
                                std::to_string(size));
  }
  if (limbs == 0 || limbs > Ring::kMaxLimbs) {
    throw std::invalid_argument("a ring needs 1 to 32 primes, not " + std::to_string(limbs));
  }
}

// The rings used last, newest first. Never destroyed, since threads may outlive main().
std::array<std::shared_ptr<const Ring>, 8>& recent =
    *new std::array<std::shared_ptr<const Ring>, 8>;

}  // namespace

Ring::Ring(std::size_t size, std::span<const std::uint64_t> primes)
    : primes_(primes.begin(), primes.end()) {
  check_shape(size, primes.size());
  for (const std::uint64_t value : primes) {
    const Modulus q(value);
    if (value % (2 * size) != 1 || !q.is_prime() || std::ranges::count(primes, value) != 1) {
      throw std::invalid_argument("each modulus must be a different prime that is 1 modulo " +
                                  std::to_string(2 * size) + ", unlike " + std::to_string(value));
    }
    auto& inverses = inverses_.emplace_back();
    for (const std::uint64_t earlier : primes.first(tables_.size())) {
      inverses.push_back(q.inverse(q.reduce(earlier)));
    }
    tables_.emplace_back(size, q, smallest_root(size, q));
    modulus_ *= static_cast<double>(value);
  }
}

std::shared_ptr<const Ring> Ring::get(std::size_t size, std::span<const std::uint64_t> primes) {
  {
    const std::scoped_lock lock(process_mutex());
    for (const auto& ring : recent) {
      if (ring && ring->size() == size && std::ranges::equal(ring->primes(), primes)) return ring;
    }
  }
  const std::shared_ptr<const Ring> ring(new Ring(size, primes));
  std::shared_ptr<const Ring> evicted = ring;  // freed after the lock is
  const std::scoped_lock lock(process_mutex());
  for (auto& entry : recent) std::swap(entry, evicted);
  return ring;
}

std::shared_ptr<const Ring> Ring::with_bits(std::size_t size, std::span<const unsigned> bits) {
  check_shape(size, bits.size());
  std::vector<std::uint64_t> primes;
  for (const unsigned length : bits) {
    if (length < 17 || length > 60) {
      throw std::invalid_argument("a prime must have 17 to 60 bits, not " + std::to_string(length));
    }
    std::uint64_t candidate = (std::uint64_t{1} << length) + 1;
    do {
      candidate -= 2 * size;
      if (candidate >> (length - 1) == 0) {
        throw std::invalid_argument("there are too few primes of " + std::to_string(length) +
                                    " bits for this ring size; use longer ones");
      }
    } while (!Modulus(candidate).is_prime() || std::ranges::count(primes, candidate) != 0);
    primes.push_back(candidate);
  }
  return get(size, primes);
}

Polynomial Ring::zero(std::size_t width) const {
  Polynomial out(limbs(), width);
  out.set_zero();
  return out;
}

Polynomial Ring::expand(const Seed& seed) const {
  Generator generator(seed);
  Polynomial out(limbs(), size());
  for (std::size_t i = 0; i < limbs(); ++i) sample_uniform(generator, out.limb(i), prime(i));
  return out;
}

void Ring::add(Polynomial& sum, const Polynomial& other) const {
  for (std::size_t i = 0; i < limbs(); ++i) {
    kernels::add(sum.limb(i), sum.limb(i), other.limb(i).first(sum.width()), prime(i));
  }
}

SecretBuffer<std::int64_t> Ring::mixed_radix(SecretPolynomial& residues) const {
  const std::size_t width = residues.width();
  SecretBuffer<std::int64_t> digits(residues.limbs() * width);
  const auto row = [&](std::size_t i) { return digits.span().subspan(i * width, width); };
  for (std::size_t i = 0; i < residues.limbs(); ++i) {
    const auto limb = residues.limb(i);
    // The first limb is spent once its digit is out, and then serves as scratch space.
    const auto scratch = residues.limb(0);
    for (std::size_t j = 0; j < i; ++j) {
      kernels::lift(scratch, row(j), primes_[j] / 2, prime(i));
      kernels::subtract(limb, limb, scratch, prime(i));
      kernels::scale(limb, limb, inverses_[i][j], prime(i));
    }
    kernels::center(row(i), limb, prime(i));
  }
  return digits;
}

void Ring::write(Writer& writer) const {
  writer.put<std::uint32_t>(static_cast<std::uint32_t>(size()));
  writer.put<std::uint8_t>(static_cast<std::uint8_t>(limbs()));
  for (const std::uint64_t value : primes_) writer.put<std::uint64_t>(value);
}

std::shared_ptr<const Ring> Ring::read(Reader& reader) {
  const auto size = reader.get<std::uint32_t>();
  std::vector<std::uint64_t> primes(reader.get<std::uint8_t>());
  for (std::uint64_t& value : primes) value = reader.get<std::uint64_t>();
  check_shape(size, primes.size());
  // Each scheme has a stricter limit, but checks it only once the tables are built.
  double bits = 0;
  for (const std::uint64_t value : primes) bits += std::log2(static_cast<double>(value));
  require_valid(bits * kMaxSize <= kMaxModulusBits * static_cast<double>(size),
                "a modulus is below 128-bit security at its ring size");
  return get(size, primes);
}

void Ring::write_polynomial(Writer& writer, const Polynomial& polynomial, std::size_t width) const {
  for (std::size_t i = 0; i < polynomial.limbs(); ++i) {
    const auto out = writer.reserve(kernels::packed_size(width, prime(i).bits()));
    if (!out.empty()) kernels::pack(out, polynomial.limb(i).first(width), prime(i));
  }
}

Polynomial Ring::read_limbs(Reader& reader, std::size_t count, std::size_t width) const {
  reader.require(count * width);
  Polynomial out(count, width);
  for (std::size_t i = 0; i < count; ++i) {
    const Bytes packed = reader.bytes(kernels::packed_size(width, prime(i).bits()));
    require_valid(kernels::unpack(out.limb(i), packed, prime(i)), "a residue is past its prime");
    const std::size_t used = width * prime(i).bits() % 8;
    require_valid(used == 0 || (packed.back() >> used) == std::byte{0}, "padding is not zero");
  }
  return out;
}

}  // namespace hecache
