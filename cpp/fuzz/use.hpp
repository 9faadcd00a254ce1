// What a program goes on to do with values that parsed. Each may refuse them.
#pragma once

#include <cstdint>
#include <vector>

#include "fuzz/input.hpp"
#include "hecache/columns/store.hpp"

namespace hecache::fuzz {

// A secret key also has to decrypt the result rightly.
void encrypt_one(const Key& key);

// And reads each ciphertext back.
void export_to_openfhe(const Store& store);

// Of the first few numbers, with weights of both signs and of several sizes.
Store weighted_total(const Store& store);

// Reads the bounds, and decrypts if `key_for` has a key.
void decrypt(const Store& store);

// Sums, decrypts and exports, and carries on past a refusal.
void use(const Store& store);

// The stores as a column's envelope, in at least this format version.
Blob column_file(Bytes layout, const std::vector<Store>& stores, std::uint16_t version = 1);

}  // namespace hecache::fuzz
