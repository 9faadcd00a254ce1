// Shares, and the states of parties between rounds, which are stored and locked as secret keys are.
#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "hecache/threshold/party.hpp"

namespace hecache::threshold {

SecretBuffer<std::byte> write_file(const Share& share, std::optional<Bytes> passphrase = {});
SecretBuffer<std::byte> write_file(const Party& party, std::optional<Bytes> passphrase = {});

using KeyFile = std::variant<std::shared_ptr<Key>, std::shared_ptr<Share>, std::shared_ptr<Party>>;

// As wire::read_key, which it extends to these two.
KeyFile read_file(Bytes data, std::optional<Bytes> passphrase = {});

}  // namespace hecache::threshold
