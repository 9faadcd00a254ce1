#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "hecache/base/buffer.hpp"
#include "hecache/base/bytes.hpp"
#include "hecache/schemes/bgv/evaluation_key.hpp"
#include "hecache/schemes/keys.hpp"
#include "hecache/wire/envelope.hpp"

namespace hecache::wire {

// With a passphrase, the key is encrypted by AES-256-GCM under the passphrase's scrypt hash.
SecretBuffer<std::byte> write_key(const Key& key, std::optional<Bytes> passphrase = {});

// A secret key comes back as a SecretKey. Throws WrongKeyError if the key needs another passphrase
// than this, and std::invalid_argument if the data is intact but no public or secret key.
std::shared_ptr<Key> read_key(Bytes data, std::optional<Bytes> passphrase = {});

// The steps of those two, for other secrets that are stored alike. The envelope of a locked file
// points into `unlocked`.
SecretBuffer<std::byte> write_key_file(Header header, const std::function<void(Writer&)>& body,
                                       std::optional<Bytes> passphrase);
Envelope open_key_file(Bytes data, std::optional<Bytes> passphrase,
                       SecretBuffer<std::byte>& unlocked);
std::shared_ptr<Key> read_unlocked(const Envelope& envelope);

void write_evaluation_key(Writer& writer, const bgv::EvaluationKey& key);

// Throws CorruptDataError, which names the evaluation key, and std::invalid_argument if the data is
// intact but something else.
std::shared_ptr<bgv::EvaluationKey> read_evaluation_key(Bytes data);

}  // namespace hecache::wire
