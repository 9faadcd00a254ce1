#pragma once

#include "hecache/schemes/keys.hpp"
#include "hecache/sql/value.hpp"

namespace hecache::sql {

// A blob of one number, or NULL for NULL. A double is a real on a scheme that is not exact. Any
// other number is read by `to_fraction` and stays unreduced, since its denominator is public.
Result encrypt_value(const Encrypter& encrypter, const Value& value);

}  // namespace hecache::sql
