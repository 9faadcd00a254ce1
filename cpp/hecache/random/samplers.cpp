#include "hecache/random/samplers.hpp"

#include "hecache/kernels/kernels.hpp"

namespace hecache {

SmallPolynomial sample_ternary(Generator& generator, std::size_t size) {
  SecretBuffer<std::uint64_t> random(size / 16);
  generator.fill(random.span());
  SmallPolynomial out(size);
  kernels::ternary(out, random);
  return out;
}

SmallPolynomial sample_error(Generator& generator, std::size_t size) {
  SecretBuffer<std::uint64_t> random(size / 32 * 21);
  generator.fill(random.span());
  SmallPolynomial out(size);
  kernels::binomial(out, random);
  return out;
}

void sample_uniform(Generator& generator, std::span<std::uint64_t> out, const Modulus& q) {
  generator.fill(out);
  if (kernels::truncate(out, q)) return;
  for (std::uint64_t& word : out) {
    while (word >= q.value()) {
      generator.fill(std::span(&word, 1));
      word &= (std::uint64_t{1} << q.bits()) - 1;
    }
  }
}

}  // namespace hecache
