#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <stdexcept>

#include "hecache/bigint/random.hpp"
#include "hecache/schemes/paillier/keys.hpp"

namespace hecache::paillier {
namespace {

const Trapdoor& trapdoor() {
  static const Trapdoor shared = Trapdoor::generate(2048, 1);
  return shared;
}

TEST(Paillier, GeneratesPrimesOfTheStatedForm) {
  const Trapdoor& key = trapdoor();
  EXPECT_EQ(key.system()->n().bits(), 2048U);
  EXPECT_TRUE(key.p() % 4 == 3 && key.q() % 4 == 3 && gcd(key.p() - 1, key.q() - 1) == 2);
}

TEST(Paillier, AgreesWithTheDefinition) {
  Generator generator(Seed{});
  for (const unsigned s : {1U, 2U, 4U}) {
    const Trapdoor key(trapdoor().q(), trapdoor().p(), s);
    const Cryptosystem& system = *key.system();
    const Integer& plain = system.plaintext_modulus();
    const Integer& modulus = system.ciphertext_modulus();
    const Integer zero = power_mod(random_below(generator, system.n()), plain, modulus);
    const Integer m = random_below(generator, plain);
    const Integer c = system.multiply(zero, power_mod(system.n() + 1, m, modulus));
    EXPECT_TRUE(system.add_plain(zero, m) == c);
    EXPECT_TRUE(system.add_plain(zero, m - plain) == c);
    EXPECT_TRUE(key.decrypt(c) == m);
    EXPECT_TRUE(key.decrypt(system.power(c, -3)) == m * -3 % plain);
  }
}

TEST(Paillier, RefusesWeakKeys) {
  const Integer& p = trapdoor().p();
  const Integer& q = trapdoor().q();
  EXPECT_THROW(Cryptosystem(p, 1), std::invalid_argument);
  EXPECT_THROW(Cryptosystem(p * q * 3, 1), std::invalid_argument);
  EXPECT_THROW(Trapdoor(p, p, 1), std::invalid_argument);
  EXPECT_THROW(Trapdoor(p * 257, q * 257, 1), std::invalid_argument);
  EXPECT_THROW(Trapdoor(p, (Integer(1) << 1279) - 1, 1), std::invalid_argument);
}

TEST(Paillier, AdoptsForeignCiphertextsWithinTheirBound) {
  const SecretKey key(trapdoor());
  const Cryptosystem& system = *trapdoor().system();
  const PublicKey imported(std::make_shared<Scheme>(std::make_shared<Cryptosystem>(system.n(), 1)));
  EXPECT_EQ(imported.context().key_id, key.context().key_id);

  const Scheme& scheme = imported.scheme();
  const Integer c = system.encrypt(-9);
  std::array<std::int64_t, 1> out{};
  key.decrypt(*scheme.adopt(c, 9), std::span<std::int64_t>(out));
  EXPECT_EQ(out[0], -9);
  EXPECT_THROW(key.decrypt(*scheme.adopt(c, 8), std::span<std::int64_t>(out)), CorruptDataError);
  const auto wide = scheme.adopt(system.encrypt(Integer(1) << 64), 9);
  EXPECT_THROW(key.decrypt(*wide, std::span<std::int64_t>(out)), CorruptDataError);
  EXPECT_THROW((void)scheme.adopt(c, 0x1p61), CapacityError);
  EXPECT_THROW((void)scheme.adopt(system.n(), 9), CorruptDataError);
}

}  // namespace
}  // namespace hecache::paillier
