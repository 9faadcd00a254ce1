// What can be done with the clear map of a factored sum.
#pragma once

#include <cstddef>
#include <vector>

#include "hecache/base/job.hpp"
#include "hecache/kernels/kernels.hpp"
#include "hecache/schemes/bgv/factored.hpp"

namespace hecache::bgv {

// Adds weight * from[slot] to to[target], for each row. Only the link decides an address or a
// branch, so the residues may be secret.
void apply(const Link& link, kernels::ConstResidues from, kernels::Residues to, const Modulus& q);

// The same map. A source that is itself a sum gives way to its own sources, unless one of its
// numbers goes to several targets, whose rows would then be listed for each of them.
std::vector<Link> flattened(std::vector<Link> links, Job& job);

// The same map, with only leaves as sources. Throws as `work_out` does.
std::vector<Link> links_to_leaves(const Ring& ring, const Masks& masks, Job& job);

// Each mask worked out, as a transformed c1. One with no row is empty. Throws CapacityError if that
// would take far more memory than the map and the result.
std::vector<Polynomial> work_out(const Ring& ring, const Masks& masks, Job& job);

}  // namespace hecache::bgv
