// Each class reaches Python as the hecache exception of the same name. Plain misuse is
// std::invalid_argument, which becomes ValueError.
#pragma once

#include <stdexcept>

namespace hecache {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class WrongKeyError : public Error {
 public:
  using Error::Error;
};

class CorruptDataError : public Error {
 public:
  using Error::Error;
};

class CapacityError : public Error {
 public:
  using Error::Error;
};

}  // namespace hecache
