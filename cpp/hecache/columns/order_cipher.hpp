// Order-preserving codes for decimal numbers: the order-revealing encryption of Chenette, Lewi,
// Weis and Wu (FSE 2016), in its form that compares as bytes. Each bit of a number becomes a byte:
// the bit, plus a pseudorandom function of the bits before it. Two codes therefore show which
// number is larger and the first bit in which they differ. docs/formats/order-index.md has the
// format.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "hecache/base/buffer.hpp"
#include "hecache/base/bytes.hpp"
#include "hecache/base/cipher.hpp"
#include "hecache/schemes/keys.hpp"

namespace hecache {

// For one thread at a time.
class OrderCipher {
 public:
  // Codes under different labels are unrelated.
  OrderCipher(const SecretKey& key, Bytes label);

  // Takes text such as "-12.5" or "1E+30". Equal numbers get equal codes, however they are written.
  std::vector<std::byte> encrypt(std::string_view number);

 private:
  SecretBuffer<std::byte> key_;
  Cipher first_;
};

}  // namespace hecache
