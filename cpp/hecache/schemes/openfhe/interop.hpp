// Between OpenFHE's keys and ciphertexts and ours.
//
// What cannot be matched exactly throws std::invalid_argument, which names the setting. Data that
// OpenFHE would not write, such as a residue past its prime, throws CorruptDataError.
#pragma once

#include <cstddef>
#include <memory>

#include "hecache/schemes/keys.hpp"
#include "hecache/schemes/openfhe/data.hpp"

namespace hecache::openfhe {

// Both give the same key id, which follows from the parameters and the key tag.
std::shared_ptr<hecache::Key> import_public_key(Parameters parameters, const PublicKeyData& key);
// Its public key is made afresh. OpenFHE cannot tell that one's ciphertexts from its own.
std::shared_ptr<hecache::SecretKey> import_secret_key(Parameters parameters,
                                                      const SecretKeyData& key);

// Null unless the scheme is that of an imported key.
const Parameters* parameters_of(const hecache::Scheme& scheme);

// The ciphertext of a block's only part, without a copy. Throws std::invalid_argument for a
// ciphertext of any other scheme.
const CiphertextData& data_of(const hecache::Ciphertext& ciphertext);

// The most values that it holds: the ring size under BGV, and its own `slots` under CKKS.
std::size_t slot_count(const Context& context, const CiphertextData& data);

// For a block's only part, with shift 0. The caller has compared the key tags. Nothing is known of
// its values or its noise, so under CKKS its error bound is infinite.
std::unique_ptr<hecache::Ciphertext> import_ciphertext(const Context& context, CiphertextData data);

}  // namespace hecache::openfhe
