#include "hecache/wire/openfhe_columns.hpp"

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "hecache/base/errors.hpp"
#include "hecache/schemes/openfhe/interop.hpp"
#include "hecache/wire/openfhe_format.hpp"

namespace hecache::wire {

const openfhe::Parameters& openfhe_parameters(const Scheme& scheme) {
  const openfhe::Parameters* parameters = openfhe::parameters_of(scheme);
  if (parameters == nullptr) throw std::invalid_argument("the key was not imported from OpenFHE");
  return *parameters;
}

const openfhe::CiphertextData& openfhe_ciphertext(const Block& block) {
  if (block.parts.size() != 1 || block.parts[0].shift != 0) {
    throw CapacityError(
        "these numbers are not held in one slot each, so OpenFHE cannot compute on them; make "
        "fresh ciphertexts with .he.repack(key)");
  }
  return openfhe::data_of(*block.parts[0].ciphertext);
}

Store read_openfhe_store(const Context& context, std::span<const Bytes> ciphertexts,
                         std::size_t rows, std::size_t per_block, Job& job) {
  const openfhe::Parameters& parameters = openfhe_parameters(*context.scheme);
  if (per_block == 0 || ciphertexts.size() != (rows + per_block - 1) / per_block) {
    throw std::invalid_argument("the ciphertexts do not match the number of rows");
  }
  std::vector<std::shared_ptr<const Block>> blocks(ciphertexts.size());
  job.expect(blocks.size());
  job.parallel_for(blocks.size(), [&](std::size_t i) {
    openfhe::CiphertextData data = read_openfhe_ciphertext(ciphertexts[i], parameters);
    auto block = std::make_shared<Block>();
    block->count = std::min(per_block, rows - i * per_block);
    if (const std::size_t slots = openfhe::slot_count(context, data); slots < block->count) {
      throw std::invalid_argument("ciphertext " + std::to_string(i) + " has " +
                                  std::to_string(slots) + " slots, too few for " +
                                  std::to_string(block->count) + " rows; ask for fewer rows");
    }
    block->parts.push_back({openfhe::import_ciphertext(context, std::move(data)), 0});
    blocks[i] = std::move(block);
    job.advance(1);
  });
  return {context, std::move(blocks)};
}

}  // namespace hecache::wire
