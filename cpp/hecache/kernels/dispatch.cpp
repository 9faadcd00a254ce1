#include "hecache/kernels/dispatch.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "hecache/kernels/kernels.hpp"

namespace hecache::kernels {
namespace {

constexpr std::array<std::string_view, kIsaCount> kNames = {"portable", "avx2", "avx512"};

std::string_view name_of(const KernelSet& set) { return kNames[static_cast<std::size_t>(set.isa)]; }

// Best first.
std::vector<const KernelSet*> runnable_sets() {
  std::vector<const KernelSet*> sets;
#ifdef __x86_64__
  // These also ask whether the operating system saves the wider registers.
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512ifma")) {
    sets.push_back(&kAvx512Set);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) sets.push_back(&kAvx2Set);
#endif
  sets.push_back(&kPortableSet);
  return sets;
}

// `origin` says, for the message, where the name came from.
const KernelSet* find_set(std::string_view name, std::string_view origin) {
  std::string choices;
  for (const KernelSet* set : runnable_sets()) {
    if (name_of(*set) == name) return set;
    choices.append(choices.empty() ? "" : ", ").append(name_of(*set));
  }
  const bool known = std::ranges::find(kNames, name) != kNames.end();
  throw std::invalid_argument(std::string(origin) + " is '" + std::string(name) + "', which " +
                              (known ? "this CPU cannot run" : "is not a kernel set") +
                              "; choose from: " + choices);
}

// The setting is kept apart from the choice, so that a bad one is read once but refused every time.
const KernelSet*& chosen_set() {
  static const std::string setting = [] {
    const char* value = std::getenv("HECACHE_ISA");
    return value == nullptr ? "" : value;
  }();
  static const KernelSet* set =
      setting.empty() ? runnable_sets().front() : find_set(setting, "HECACHE_ISA");
  return set;
}

}  // namespace

const KernelSet& current_set() { return *chosen_set(); }

std::string_view active_set() { return name_of(current_set()); }

std::vector<std::string_view> available_sets() {
  std::vector<std::string_view> names;
  for (const KernelSet* set : runnable_sets()) names.push_back(name_of(*set));
  return names;
}

void select_set(std::string_view name) { chosen_set() = find_set(name, "the name"); }

}  // namespace hecache::kernels
