#include "hecache/schemes/paillier/experiment.hpp"

#include <stdexcept>

#include "hecache/base/fork.hpp"
#include "hecache/schemes/paillier/subsets.hpp"

namespace hecache::paillier {
namespace {

// Under process_mutex(). Never destroyed, since a daemon thread may still be summing at exit.
std::weak_ptr<Experiment>& current = *new std::weak_ptr<Experiment>;

}  // namespace

Experiment::Experiment(unsigned number, unsigned size)
    : algorithm(static_cast<Algorithm>(number)), segment(size) {
  if (number > 3) throw std::invalid_argument("the algorithm must be 1, 2 or 3, or 0 for any");
  if (size > (algorithm == Algorithm::kSubsets ? kMaxSegment : 0)) {
    throw std::invalid_argument("only Algorithm 3 has a segment size, of at most 12");
  }
}

void Experiment::start() {
  const std::scoped_lock lock(process_mutex());
  if (!current.expired()) throw std::invalid_argument("an experiment is running; end it first");
  current = weak_from_this();
}

void Experiment::stop() {
  const std::scoped_lock lock(process_mutex());
  if (current.lock().get() == this) current.reset();
}

std::shared_ptr<Experiment> Experiment::running() {
  const std::scoped_lock lock(process_mutex());
  return current.lock();
}

}  // namespace hecache::paillier
