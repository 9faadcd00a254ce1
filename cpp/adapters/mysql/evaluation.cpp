// The evaluation library. It takes no key.
#include "adapters/mysql/guard.hpp"
#include "hecache/sql/functions.hpp"

HECACHE_SCALAR(he_version, hecache::sql::Version)
HECACHE_SCALAR(he_add, hecache::sql::Add)
HECACHE_SCALAR(he_multiply, hecache::sql::Multiply)
HECACHE_AGGREGATE(he_sum, hecache::sql::Sum)
HECACHE_AGGREGATE(he_weights, hecache::sql::CollectWeights)
HECACHE_AGGREGATE(he_weighted_sum, hecache::sql::WeightedSum)
HECACHE_AGGREGATE(he_group_weights, hecache::sql::CollectGroupWeights)
HECACHE_AGGREGATE(he_group_sums, hecache::sql::SumGroups)
