// A fuzzer's input is a list of byte strings, in which long runs of zeros are abbreviated. The
// samples have zeros for residues, so that nearly every mutation lands on a field that is parsed.
#pragma once

#include <cstddef>
#include <vector>

#include "hecache/base/bytes.hpp"
#include "hecache/schemes/keys.hpp"

namespace hecache::fuzz {

using Blob = std::vector<std::byte>;
using Input = std::vector<Blob>;

Blob abbreviate(const Input& input);
// There is always a first string. Each has an allocation of its own, whose end is guarded.
Input expand(Bytes data);

// Puts right the length and the checksum of what starts as an envelope does, and a key's id.
void reseal(Blob& data);

}  // namespace hecache::fuzz
