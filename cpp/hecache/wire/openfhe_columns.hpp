// Between stores and lists of OpenFHE's serialised ciphertexts, one for each block.
#pragma once

#include <cstddef>
#include <span>

#include "hecache/base/bytes.hpp"
#include "hecache/base/job.hpp"
#include "hecache/columns/store.hpp"
#include "hecache/schemes/openfhe/data.hpp"

namespace hecache::wire {

// Throws std::invalid_argument unless the scheme is that of an imported key.
const openfhe::Parameters& openfhe_parameters(const Scheme& scheme);

// Throws CapacityError if the block's numbers are spread over several ciphertexts.
const openfhe::CiphertextData& openfhe_ciphertext(const Block& block);

// `rows` numbers: `per_block` from each ciphertext, and the rest from the last.
Store read_openfhe_store(const Context& context, std::span<const Bytes> ciphertexts,
                         std::size_t rows, std::size_t per_block, Job& job);

}  // namespace hecache::wire
