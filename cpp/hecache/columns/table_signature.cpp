#include "hecache/columns/table_signature.hpp"

#include <openssl/evp.h>

#include <mutex>
#include <span>
#include <string_view>

#include "hecache/base/cipher.hpp"
#include "hecache/base/fork.hpp"
#include "hecache/columns/sealed_rows.hpp"
#include "hecache/schemes/openfhe/interop.hpp"

namespace hecache {

SecretBuffer<std::byte> table_secret(const SecretKey& key) {
  // The fields of a key from OpenFHE start with a public key that each import makes afresh.
  if (openfhe::parameters_of(*key.context().scheme) != nullptr) return root_key(key);
  return to_bytes<SecretBuffer<std::byte>>([&](Writer& writer) { key.write(writer); });
}

std::array<std::byte, 32> table_signature(const SecretKey& key, Bytes message) {
  constexpr std::string_view kSalt = "hecache table signature 1";
  constexpr std::string_view kInfo = "catalog";
  const auto secret = table_secret(key);
  const auto own =
      derive_key(secret.span(), std::as_bytes(std::span(kSalt)), std::as_bytes(std::span(kInfo)));
  std::array<std::byte, 32> signature{};
  // Fetching the MAC takes locks inside OpenSSL that a forked child might find held.
  const std::scoped_lock lock(process_mutex());
  const unsigned char* result =
      EVP_Q_mac(nullptr, "HMAC", nullptr, "SHA2-256", nullptr, own.span().data(), own.size(),
                reinterpret_cast<const unsigned char*>(message.data()), message.size(),
                reinterpret_cast<unsigned char*>(signature.data()), signature.size(), nullptr);
  check_openssl(result != nullptr ? 1 : 0);
  return signature;
}

}  // namespace hecache
