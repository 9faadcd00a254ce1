// Decryption under a shared key. A part is, for each coefficient of the answer, its mask times the
// party's term of -s, plus t times flooding noise. The bodies less all the parts decrypt as usual.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "hecache/base/job.hpp"
#include "hecache/columns/store.hpp"
#include "hecache/threshold/share.hpp"

namespace hecache::threshold {

// It opens every number that the stores hold. `layout` is as for Answer::digest. Throws
// std::invalid_argument unless `among` is enough parties, this one among them, and CapacityError if
// the answer has no room for the noise.
std::vector<std::byte> decrypt_part(const Share& share, std::span<const Store> stores, Bytes layout,
                                    std::span<const std::string> among, Job& job);

// A key that decrypts the blocks of these stores, and no others.
std::shared_ptr<SecretKey> combine(std::vector<Store> stores, Bytes layout,
                                   std::span<const Bytes> parts);

}  // namespace hecache::threshold
