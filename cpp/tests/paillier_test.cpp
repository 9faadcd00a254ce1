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

TEST(Paillier, DecryptsBareCiphertextsWithinTheirBound) {
  const SecretKey key(trapdoor());
  const Cryptosystem& system = *trapdoor().system();
  const PublicKey imported(std::make_shared<Scheme>(std::make_shared<Cryptosystem>(system.n(), 1)));
  EXPECT_EQ(imported.context().key_id, key.context().key_id);

  std::array<std::int64_t, 1> out{};
  const auto decrypted = [&](const Integer& value, double bound) {
    Ciphertext bare(system.encrypt(value));
    bare.bounds.value = bound;
    key.decrypt(bare, std::span<std::int64_t>(out));
    return out[0];
  };
  EXPECT_EQ(decrypted(-9, 9), -9);
  EXPECT_THROW(decrypted(-9, 8), CorruptDataError);
  EXPECT_THROW(decrypted(Integer(1) << 64, 9), CorruptDataError);
  EXPECT_THROW((void)imported.encrypt({std::span<const std::int64_t>(out), 0x1p61}), CapacityError);
  EXPECT_FALSE(system.is_ciphertext(system.n()));
}

}  // namespace
}  // namespace hecache::paillier
