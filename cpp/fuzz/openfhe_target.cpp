// OpenFHE's serialisation. An input is a context, a key, and any ciphertexts.
#include <string>
#include <vector>

#include "fuzz/samples.hpp"
#include "fuzz/target.hpp"
#include "fuzz/use.hpp"
#include "hecache/wire/key_format.hpp"
#include "hecache/wire/openfhe_columns.hpp"
#include "hecache/wire/openfhe_format.hpp"

namespace hecache::fuzz {
namespace {

std::vector<Input> openfhe_samples() {
  std::vector<Input> samples;
  for (const std::string name : {"bgv", "ckks", "bgv-levels", "ckks-hybrid"}) {
    for (const char* kind : {"-public", "-secret"}) {
      samples.push_back(expand(frozen("fuzz/" + name + kind)));
    }
  }
  return samples;
}

void run_openfhe(Input& input) {
  if (input.size() < 2) return;
  const auto key = wire::read_openfhe_key(input[0], input[1]);
  const openfhe::Parameters& parameters = wire::openfhe_parameters(*key->context().scheme);
  must("an imported key cannot be saved and loaded", [&] {
    check(wire::is_openfhe_context(input[0], parameters), "a key is not of its context");
    check(wire::read_key(wire::write_key(*key))->context().key_id == key->context().key_id,
          "a key changes when it is saved");
  });
  succeeds([&] { encrypt_one(*key); });

  const std::vector<Bytes> ciphertexts(input.begin() + 2, input.end());
  Job job;
  const Store store =
      wire::read_openfhe_store(key->context(), ciphertexts, 3 * ciphertexts.size(), 3, job);
  must("imported ciphertexts cannot be exported", [&] { export_to_openfhe(store); });
  succeeds([&] { decrypt(store); });
}

}  // namespace

const Target kOpenFhe{"openfhe", openfhe_samples, run_openfhe};

}  // namespace hecache::fuzz
