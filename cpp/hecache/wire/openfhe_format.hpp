// Keys and ciphertexts in OpenFHE's binary serialisation.
//
// Damage that can be seen throws CorruptDataError; the format has no checksum. What cannot be
// matched exactly throws std::invalid_argument. Memory grows only with the bytes that are consumed.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "hecache/base/bytes.hpp"
#include "hecache/schemes/keys.hpp"
#include "hecache/schemes/openfhe/data.hpp"

namespace hecache::wire {

// A public or a secret key, which must be of that context.
std::shared_ptr<Key> read_openfhe_key(Bytes context, Bytes key);

// Whether a serialised context is the one that these parameters came from.
bool is_openfhe_context(Bytes context, const openfhe::Parameters& parameters);

// Throws WrongKeyError for a ciphertext under another key.
openfhe::CiphertextData read_openfhe_ciphertext(Bytes data, const openfhe::Parameters& parameters);

// Writes byte for byte what OpenFHE does, apart from the context's enabled features.
class OpenFheWriter {
 public:
  // The parameters must outlive the writer.
  explicit OpenFheWriter(const openfhe::Parameters& parameters);

  void write(Writer& writer, const openfhe::CiphertextData& data) const;

 private:
  void write_tower(Writer& writer, std::size_t limbs) const;

  const openfhe::Parameters& parameters_;
  std::vector<std::byte> head_;  // up to the key tag's end
};

}  // namespace hecache::wire
