// Valid keys and values of every scheme, at the smallest parameters.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "fuzz/input.hpp"
#include "hecache/columns/store.hpp"

namespace hecache::fuzz {

// A file under tests/frozen.
Blob frozen(const std::string& name);
Blob to_blob(std::string_view text);

// One or two for each scheme. On a ring the secret is 0, under which any mask is as good as zeros.
const std::vector<std::shared_ptr<SecretKey>>& sample_keys();

// BGV keys whose evaluation keys are small: one of a single prime, and one of two.
std::vector<std::shared_ptr<SecretKey>> packing_keys();

// A key that decrypts under this scheme, or null if there is none to be had quickly.
std::shared_ptr<SecretKey> key_for(const std::shared_ptr<const Scheme>& scheme);

// Stores of one block: of a single number, of several, of wide ones, of reals, and of their sums.
std::vector<Store> sample_stores(const SecretKey& key);

// A number that has spent a level under a CKKS key from OpenFHE.
Store lowered_store();

// The sample stores as SQL values, under each key that has sums.
std::vector<Blob> sample_blobs();

}  // namespace hecache::fuzz
